package jsonform

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/internal/rules/setting"
)

// The shapes of settings follow from their tables.
//go:generate go test -run TestShapesFollowTheTables -update

// Slot is where a shape holds a setting. It is a pointer there, so that an absent one
// differs from 0.
type Slot interface {
	Get() (v setting.Value, given bool)
	Set(setting.Value)
}

type numberSlot[N ~int64] struct{ at **N }

func (s numberSlot[N]) Get() (v setting.Value, given bool) {
	if *s.at == nil {
		return v, false
	}
	return setting.Value{Number: int64(**s.at)}, true
}

func (s numberSlot[N]) Set(v setting.Value) { *s.at = new(N(v.Number)) }

type textSlot struct{ at **string }

func (s textSlot) Get() (v setting.Value, given bool) {
	if *s.at == nil {
		return v, false
	}
	return setting.Value{Text: **s.at}, true
}

func (s textSlot) Set(v setting.Value) { *s.at = new(v.Text) }

// fillSlots gives a shape the settings of c that are not zero.
func fillSlots[C any](slots []Slot, table setting.Table[C], c *C) {
	for i, slot := range slots {
		if slot == nil {
			continue
		}
		if value, given := table[i].Written(c); given {
			slot.Set(value)
		}
	}
}

// applySlots changes the settings that a shape gives.
func applySlots[C any](slots []Slot, table setting.Table[C], to *C) (err error) {
	for i, slot := range slots {
		if slot == nil {
			continue
		}
		if value, given := slot.Get(); given {
			err = cmp.Or(err, table[i].Write(to, value))
		}
	}
	return err
}

// ShowSetting words a value for a person.
func ShowSetting[C any](r *setting.Row[C], v setting.Value) string {
	switch {
	case v.Number <= 0:
		return cmp.Or(v.Text, r.Off)
	case r.Type == setting.Duration:
		return Duration(v.Number).String()
	case r.Type == setting.Size:
		return Size(v.Number).String()
	}
	return strconv.FormatInt(v.Number, 10)
}

// SettingHelp says what a setting does and, of a number, what its default is and what 0 means.
func SettingHelp[C any](r *setting.Row[C]) string {
	fallback, off := ShowSetting(r, r.Default), "for "+strings.TrimPrefix(r.Off, "for ")
	switch {
	case r.Default.Number > 0 && r.Off != "":
		return r.Help + " (" + fallback + "; 0 " + off + ")"
	case r.Default.Number > 0:
		return r.Help + " (" + fallback + ")"
	case r.Off != "":
		return r.Help + " (0, " + off + ")"
	}
	return r.Help
}

// applied returns what apply makes of settings that are all left to the broker.
func applied[Config any](apply func(*Config) error) (config Config, err error) {
	err = apply(&config)
	return config, err
}

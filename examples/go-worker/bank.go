package main

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

var calls atomic.Int64

// charge stands in for real work. Its first call fails, and each later one takes a second.
func charge(order string) error {
	fmt.Println("charging", order)
	if calls.Add(1) == 1 {
		fmt.Println("the bank is busy")
		return errors.New("the bank is busy")
	}
	time.Sleep(time.Second)
	fmt.Println("charged", order)
	return nil
}

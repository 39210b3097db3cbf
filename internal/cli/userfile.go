package cli

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// listedUser is a user of a file, with its place there for errors to name.
type listedUser struct {
	jsonform.UserConfig
	place string
}

// notAName would else become a user, where no password is needed.
var notAName = regexp.MustCompile("^(# |// |```)")

// readUsers reads CSV or JSON. Its errors quote no value but a name, since a
// cell that has slipped may be a password.
func readUsers(input io.Reader) (users []listedUser, err error) {
	text, err := readText(input)
	if err != nil {
		return nil, err
	}
	if start := strings.TrimSpace(text); strings.HasPrefix(start, "[") || strings.HasPrefix(start, "{") {
		users, err = readJSONUsers(text)
	} else {
		users, err = readTable(text)
	}
	if err == nil && len(users) == 0 {
		err = errors.New("it lists no users: give a header such as name,role,password, and a user on each line below")
	}
	return users, err
}

// readJSONUsers reads any number of users, lists of them and {"users": [...]}.
func readJSONUsers(text string) (users []listedUser, err error) {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return users, nil
		} else if err != nil {
			at := int64(len(text))
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				at = min(at, syntax.Offset)
			}
			return nil, fmt.Errorf("line %d is not valid JSON: check its quotes, commas and brackets", 1+strings.Count(text[:at], "\n"))
		}
		var wrapped struct {
			Users []json.RawMessage `json:"users"`
		}
		if json.Unmarshal(value, &wrapped.Users) != nil && (jsonform.Decode(value, &wrapped) != nil || wrapped.Users == nil) {
			wrapped.Users = []json.RawMessage{value}
		}
		for _, item := range wrapped.Users {
			u := listedUser{place: fmt.Sprintf("entry %d", len(users)+1)}
			if jsonform.Decode(item, &u.UserConfig) != nil {
				return nil, fmt.Errorf("%s: a user has the fields name, role, and password or password_hash, each a string", u.place)
			}
			users = append(users, u)
		}
	}
}

// column is what a column of a table holds.
type column int

const (
	otherColumn column = iota
	nameColumn
	roleColumn
	passwordColumn
	hashColumn
)

// columnsByTitle is keyed by a title's letters alone, in lower case.
var columnsByTitle = map[string]column{
	"name": nameColumn, "user": nameColumn, "username": nameColumn, "login": nameColumn,
	"role": roleColumn, "password": passwordColumn, "passwordhash": hashColumn,
}

func columnOf(title string) column {
	letters := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) })
	return columnsByTitle[strings.Join(letters, "")]
}

// header is the line of titles.
type header struct {
	titles    []string
	columns   []column
	separator rune
	spaced    bool // a space follows each separator
}

func (h *header) reader(text string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = h.separator, -1, h.spaced
	return r
}

// parseTitles returns nil unless the line has a column of names.
func parseTitles(line string) (best *header) {
	for _, separator := range ",;\t|" {
		h := &header{separator: separator, spaced: separator != '\t' && strings.Contains(line, string(separator)+" ")}
		h.titles, _ = h.reader(line).Read() // a line that cannot be read has no titles
		for _, title := range h.titles {
			h.columns = append(h.columns, columnOf(title))
		}
		if slices.Contains(h.columns, nameColumn) && (best == nil || len(h.columns) > len(best.columns)) {
			best = h
		}
	}
	return best
}

func (h *header) check(line int) error {
	for i, c := range h.columns {
		if first := slices.Index(h.columns, c); c != otherColumn && first != i {
			return fmt.Errorf("line %d: the columns %q and %q mean the same: remove or rename one", line, h.titles[first], h.titles[i])
		}
		if c == otherColumn && strings.TrimSpace(h.titles[i]) != "" {
			note("the column %.64q is left out: only name, role, password and password_hash are read", h.titles[i])
		}
	}
	return nil
}

// readTable passes over whatever stands above the header.
func readTable(text string) ([]listedUser, error) {
	for number, rest := 1, text; rest != ""; number++ {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		if h := parseTitles(line); h != nil {
			if err := h.check(number); err != nil {
				return nil, err
			}
			return h.readRows(strings.Repeat("\n", number) + rest)
		}
	}
	return nil, errors.New("line 1 starts no JSON, and no line has a column titled name: start the file with a header such as name,role,password")
}

func (h *header) readRows(text string) (users []listedUser, err error) {
	for r := h.reader(text); ; {
		cells, err := r.Read()
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf(`line %d has a stray quote: put quotes around that cell, and write each quote within it as ""`, fault.StartLine)
		} else if err != nil {
			return users, nil
		}
		if strings.TrimSpace(strings.Join(cells, "")) == "" || slices.Equal(cells, h.titles) {
			continue
		}
		line, _ := r.FieldPos(0)
		u := listedUser{place: fmt.Sprintf("line %d", line)}
		if err := h.readRow(cells, &u.UserConfig); err != nil {
			return nil, fmt.Errorf("%s %w", u.place, err)
		}
		users = append(users, u)
	}
}

func (h *header) readRow(cells []string, u *jsonform.UserConfig) error {
	// In the password's column, such text may be meant.
	if h.columns[0] != passwordColumn && notAName.MatchString(cells[0]) {
		return errors.New("is a comment or a Markdown fence, which CSV does not have: remove it")
	}
	for i, cell := range cells {
		trimmed := strings.TrimSpace(cell)
		switch {
		case trimmed == "":
		case i >= len(h.columns) || (i > 0 && strings.TrimSpace(h.titles[i]) == ""):
			return fmt.Errorf("has a cell under no title: put quotes around a password or hash that has a %q", h.separator)
		case h.columns[i] == nameColumn:
			u.Name = trimmed
		case h.columns[i] == roleColumn:
			u.Role = trimmed
		case h.columns[i] == hashColumn:
			u.PasswordHash = trimmed
		case h.columns[i] == passwordColumn && trimmed != cell:
			return errors.New("has a space before or after the password: remove it, or if it is meant, import JSON")
		case h.columns[i] == passwordColumn:
			u.Password = cell
		}
	}
	return nil
}

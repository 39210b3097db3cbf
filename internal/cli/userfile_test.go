package cli

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func TestAFileOfUsersReadsTheSameHoweverItIsSaved(t *testing.T) {
	const clean = "name,role,password\nzoë,admin,\"a,\"\"b\"\n007,,#1;x\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	const first, second = `{"name": "zoë", "role": "admin", "password": "a,\"b"}`, `{"name": "007", "password": "#1;x"}`
	want := []jsonform.UserConfig{{Name: "zoë", Role: "admin", Password: `a,"b`}, {Name: "007", Password: "#1;x"}}
	for _, text := range []string{
		clean, utf16, byteOrderMark + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		"sep=;\nStaff, 2026;;\n\nPassword;User Name;Role;\n\"a,\"\"b\";zoë;admin;\n;;;\n\"#1;x\";007;;",
		"name\trole\tpassword\nzoë\tadmin\t\"a,\"\"b\"\nname\trole\tpassword\n007\t\t#1;x\n",
		"# exported today\nname, role, password\nzoë, admin, \"a,\"\"b\"\n007, , #1;x\n",
		"[" + first + "," + second + "]", `{"users": [` + first + "," + second + "]}", byteOrderMark + first + "\r\n\r\n" + second,
	} {
		users, err := readUsers(strings.NewReader(text))
		if err != nil || !slices.EqualFunc(users, want, func(u listedUser, c jsonform.UserConfig) bool { return u.UserConfig == c }) {
			t.Errorf("%q reads as %+v, %v", text, users, err)
		}
	}
}

func TestAMistakenFileOfUsersIsRefusedWithoutItsPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"ana,admin,hunter2\n":                         "no line has a column titled name",
		"name,password\na,hunter2\n# the end\n":       "line 3 is a comment",
		"```csv\nname\na\n```\n":                      "line 4 is a comment or a Markdown fence",
		"```json\n[{\"password\": \"hunter2\"}]\n```": "line 1 starts no JSON",
		"{\"name\": \"a\"}\n// hunter2\n":             "line 2 is not valid JSON",
		"name,password\n":                             "lists no users",
		"name,user,password\na,b,hunter2\n":           `"name" and "user" mean the same`,
		"password,name\n# hunter2,a,b\n":              "line 2 has a cell under no title",
		"name,password\n\na,x,hunter2\n":              "line 3 has a cell under no title",
		"name,password\na,hunter2\"\n":                "line 2 has a stray quote",
		"name,password\na,hunter2 \n":                 "line 2 has a space",
		"name,password\na,hunter2\xe9\n":              "line 2 is not UTF-8",
		"[\n{\"name\": \"a\", hunter2}]":              "line 2 is not valid JSON",
		`[{"name": "a", "pasword": "hunter2"}]`:       "entry 1: a user has the fields",
		`[{"name": "a"}, {"password": ["hunter2"]}]`:  "entry 2: a user has the fields",
	} {
		if _, err := readUsers(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

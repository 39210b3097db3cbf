// Package endurance has no code but the tests that need real time, real files
// and a real process: a loop of kills under load, and a soak.
//
//	go test ./internal/test/endurance -run Kill -kills 200 -timeout 30m -v
//	go test ./internal/test/endurance -run Soak -soak 10m -timeout 30m -v
package endurance

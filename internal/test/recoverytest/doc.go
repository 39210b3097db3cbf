// Package recoverytest has no code but the tests of check, repair, backup and
// restore, which run a broker on real files and then damage those.
//
//	go test ./internal/test/recoverytest -run Damage -spots 100
package recoverytest

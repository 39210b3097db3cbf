//go:build !unix

package clustertest

import "os"

var pauseSignal, resumeSignal os.Signal

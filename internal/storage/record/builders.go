package record

import "sync"

// Builders recycles the memory of *[Builder].
var Builders = sync.Pool{New: func() any { return new(Builder) }}

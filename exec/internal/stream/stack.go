package stream

// GrowStack is for a new goroutine that will read a chain of operators. Its stack would otherwise double several times
// on the way down, and each time the runtime would adjust every frame on it.
//
//go:noinline
func GrowStack() {
	var room [12 << 10]byte
	use(room[:])
}

//go:noinline
func use([]byte) {}

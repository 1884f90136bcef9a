// The collector has to stop a goroutine that calls nothing, which it can do only with a signal.
package main

import (
	"fmt"
	"runtime"
	"sync/atomic"
)

func main() {
	runtime.GOMAXPROCS(2)
	var stop atomic.Bool
	started := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		close(started)
		for !stop.Load() {
		}
		close(stopped)
	}()

	<-started
	for round := 1; round <= 5; round++ {
		runtime.GC()
		fmt.Println("collection", round)
	}
	stop.Store(true)
	<-stopped
}

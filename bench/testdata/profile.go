package main

import (
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

// The benchmark's --profile builds this file into the kraal command. One SIGUSR1
// starts a CPU profile and the next ends it; a line on stdout answers each.
func init() {
	path := os.Getenv("KRAAL_BENCH_PROFILE")
	if path == "" {
		return
	}
	toggle := make(chan os.Signal, 1)
	signal.Notify(toggle, syscall.SIGUSR1)
	go func() {
		<-toggle
		file, err := os.Create(path)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("started")
		<-toggle
		pprof.StopCPUProfile()
		fmt.Println("stopped")
	}()
}

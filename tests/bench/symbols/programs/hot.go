package main

import "fmt"

type Ledger struct{ values []uint64 }

//go:noinline
func (ledger *Ledger) Total() (sum uint64) {
	for _, value := range ledger.values { // hot
		sum = sum*31 + value // hot
	}
	return sum
}

func main() {
	ledger := &Ledger{make([]uint64, 1<<20)}
	for i := range ledger.values {
		ledger.values[i] = 1
	}
	fmt.Println("ready")
	for {
		ledger.Total()
	}
}

// Keeps Go's maps, allocator and sorting busy.
package main

import (
	"fmt"
	"sort"
	"strconv"
	"strings"
)

func main() {
	fmt.Println("ready")
	counts := map[string]int{}
	for round := 0; ; round++ {
		words := strings.Fields("pear apple " + strconv.Itoa(round*7919%20000) + " quince fig")
		sort.Strings(words)
		counts[strings.Join(words, "-")]++
	}
}

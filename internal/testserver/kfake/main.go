// Command kfake runs a simulated Kafka cluster on loopback. It prints its
// brokers' addresses, and ends when its standard input does.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

func main() {
	dir := flag.String("dir", "", "the folder that keeps messages and offsets over a restart")
	brokers := flag.String("brokers", "127.0.0.1:0,127.0.0.1:0", "the addresses, whose ports are free ones if they are 0")
	flag.Parse()
	var ports []int
	for address := range strings.SplitSeq(*brokers, ",") {
		ports = append(ports, int(netip.MustParseAddrPort(address).Port()))
	}
	options := []kfake.Opt{kfake.Ports(ports...), kfake.GroupMinSessionTimeout(time.Second)}
	if *dir != "" {
		options = append(options, kfake.DataDir(*dir))
	}
	cluster, err := kfake.NewCluster(options...)
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	fmt.Println(strings.Join(cluster.ListenAddrs(), ","))
	_, _ = io.Copy(io.Discard, os.Stdin)
}

package bed

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

// The range lies below the ephemeral ports, so the kernel gives none of it away
// while a server is stopped.
const firstPort, portCount = 20000, 12000

var reserved struct {
	sync.Mutex
	locks []net.PacketConn
}

// FreeAddr returns a loopback address that nothing listens on and that no other
// test gets, in this process or another.
func FreeAddr(t testing.TB) string {
	t.Helper()
	addr, err := reserveAddr()
	Must(t, err)
	return addr
}

// reserveAddr holds the UDP port as a lock on the TCP port of the same number.
func reserveAddr() (addr string, err error) {
	for range 100 {
		addr = net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(portCount)))
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", addr); err != nil {
			lock.Close()
			continue
		}
		reserved.Lock()
		reserved.locks = append(reserved.locks, lock)
		reserved.Unlock()
		return addr, probe.Close()
	}
	return "", err
}

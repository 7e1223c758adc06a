// Package relay lets a server reach addresses inside a private network, through an agent there that dials out to it.
// The agent holds a WebSocket open, on which the server starts a yamux stream for each connection.
package relay

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// protocol names the WebSocket's content, so that a later one can be told from it.
const protocol = "trestle-relay-1"

const patience = 30 * time.Second

func multiplexing() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout, config.StreamCloseTimeout = 10*time.Second, patience, 2*patience
	config.MaxStreamWindowSize, config.LogOutput = 2<<20, io.Discard
	return config
}

var errCut = errors.New("the relayed connection was cut")

// channel is a stream of frames, each after its length, that an empty frame ends.
// yamux alone reports a lost session as io.EOF, which would make half a file look whole.
type channel struct {
	*yamux.Stream
	remote address

	reading sync.Mutex
	header  [2]byte
	have    int // bytes of header; a read may time out between them
	left    int // bytes of the frame
	ended   bool

	writing sync.Mutex
	done    bool // nothing more may be written
	closed  atomic.Bool
}

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

func (c *channel) RemoteAddr() net.Addr { return c.remote }

func (c *channel) Read(p []byte) (n int, err error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	for c.left == 0 && !c.ended && err == nil {
		n, err = c.readStream(c.header[c.have:])
		if c.have += n; c.have == len(c.header) {
			c.have, c.left = 0, int(binary.BigEndian.Uint16(c.header[:]))
			c.ended = c.left == 0
		}
	}
	if c.ended {
		return 0, io.EOF
	} else if err != nil {
		return 0, err
	}
	n, err = c.readStream(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

func (c *channel) readStream(p []byte) (n int, err error) {
	if !c.closed.Load() {
		n, err = c.Stream.Read(p)
	}
	switch {
	case c.closed.Load():
		return 0, net.ErrClosed
	case errors.Is(err, io.EOF):
		return n, errCut
	}
	return n, err
}

func (c *channel) Write(p []byte) (written int, err error) {
	const largestFrame = 32 << 10
	c.writing.Lock()
	defer c.writing.Unlock()
	for written < len(p) {
		frame := p[written:min(len(p), written+largestFrame)]
		if err := c.writeFrame(frame); err != nil {
			return written, err
		}
		written += len(frame)
	}
	return written, nil
}

func (c *channel) writeFrame(frame []byte) error {
	if c.done {
		return net.ErrClosed
	}
	n, err := c.Stream.Write(append(binary.BigEndian.AppendUint16(make([]byte, 0, 2+len(frame)), uint16(len(frame))), frame...))
	c.done = len(frame) == 0 || err != nil && (n > 0 || c.closed.Load())
	return err
}

// CloseWrite tells the other side that it has been sent everything.
func (c *channel) CloseWrite() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.writeFrame(nil)
}

// Close is like that of a socket: it ends calls under way, and what was written still arrives.
func (c *channel) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	err := c.SetDeadline(time.Now())
	go func() {
		c.writing.Lock()
		defer c.writing.Unlock()
		_ = c.SetWriteDeadline(time.Now().Add(patience))
		_ = c.writeFrame(nil) // without it the other side sees a cut, which is then the truth
		_ = c.Stream.Close()
	}()
	return err
}

// readLine reads no further than the line, since what follows is not ours.
func (c *channel) readLine() (string, error) {
	const longest = 1000
	var line []byte
	for one := make([]byte, 1); len(line) < longest; line = append(line, one[0]) {
		if _, err := io.ReadFull(c, one); err != nil || one[0] == '\n' {
			return string(line), err
		}
	}
	return "", errors.New("the other side is not a Trestle relay")
}

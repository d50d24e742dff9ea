package program

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/etw/etw/internal/procfs"
	"github.com/etw/etw/internal/rendezvous"
	"github.com/etw/etw/internal/ring"
)

// A link is the connection to one program. All of this file needs the source's lock.
type link struct {
	socket  rendezvous.Socket
	peer    rendezvous.Peer
	name    string // of the program's own socket
	runs    string // its executable
	sent    uint64 // the serial of the config that it was sent
	done    uint64 // the last serial that it has answered
	process *process
}

// turn is how much one socket is served before the others are.
const turn = 64

func (s *Source) accept() (more bool) {
	for range turn {
		socket, err := s.Listener.Accept()
		if errors.Is(err, rendezvous.ErrWouldBlock) {
			return more
		}
		if err != nil {
			s.Warn(fmt.Errorf("programs are kept waiting: %w", err))
			return more // the next round tries again
		}
		if l := s.adopt(socket); l != nil {
			more = s.read(l) || more
		}
	}
	return true
}

func (s *Source) adopt(socket rendezvous.Socket) *link {
	if err := s.watch(socket); err != nil {
		s.Warn(err)
		socket.Close()
		return nil
	}
	l := &link{socket: socket, peer: socket.Peer()}
	s.links[socket] = l
	return l
}

func (s *Source) drop(l *link) {
	// Closing would not do: a child that is being started may share the descriptor.
	_ = unix.EpollCtl(s.epoll, unix.EPOLL_CTL_DEL, int(l.socket), nil)
	l.socket.Close()
	delete(s.links, l.socket)
	if l.process != nil {
		l.process.gone.Store(true)
	}
	s.signalAnswer()
}

func (s *Source) signalAnswer() {
	close(s.answered)
	s.answered = make(chan struct{})
}

func (s *Source) read(l *link) (more bool) {
	for range turn {
		m, fds, err := l.socket.Receive(s.buffer)
		if errors.Is(err, rendezvous.ErrWouldBlock) {
			return false
		}
		if err == nil {
			if err = s.handle(l, &m, fds); err != nil {
				s.Warn(fmt.Errorf("process %d is not traced: %w", l.peer.PID, err))
			}
		}
		fds.Close()
		if err != nil {
			s.drop(l)
			return false
		}
	}
	return true
}

func (s *Source) handle(l *link, m *rendezvous.Message, fds []int) error {
	switch m.Kind {
	case rendezvous.Hello:
		if m.Version != ring.Version {
			return fmt.Errorf("%s has shared-memory layout %d, and this session has %d", m.Executable, m.Version, ring.Version)
		}
		l.name, l.runs, s.met[m.Socket] = m.Socket, m.Executable, true
		if l.sent == 0 && (m.Namespace == s.Config.Namespace || !s.Config.NamesProcesses()) {
			l.sent, l.done = m.Serial, m.Serial
		}
		s.configure(l)
		if l.peer.PID == 0 {
			l.peer.PID = m.PID // better than none
		}
	case rendezvous.Memory:
		if m.Fault != "" {
			delete(s.met, l.name)
			return errors.New(m.Fault)
		}
		if l.process != nil {
			return errors.New("it sent its shared memory twice")
		}
		if len(fds) == 0 {
			return errors.New("its shared memory did not arrive; the session may be out of descriptors")
		}
		p, err := s.attach(l.peer, l.runs, m, fds)
		if err != nil {
			return err
		}
		l.process, s.joined = p, append(s.joined, p)
	case rendezvous.Registered:
		s.Registered(l.peer.PID, m.Provider)
	case rendezvous.Done:
		l.done = max(l.done, m.Serial)
		s.signalAnswer()
	}
	return nil
}

// configure sends the config to a program that lacks it. If there is no room, the
// patrol tries again. A program may be ahead, as a config is announced before it is applied.
func (s *Source) configure(l *link) {
	if l.sent >= s.Config.Serial {
		return
	}
	m := rendezvous.Message{Kind: rendezvous.Enable, Config: s.Config}
	if s.Config.NamesProcesses() {
		m.Lineage = procfs.Lineage(l.socket.Peer().PID)
	}
	if l.socket.Send(m.Encode()) == nil {
		l.sent = s.Config.Serial
	}
}

package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/wadi-streams/wadi/tests/peer"
)

const (
	clusterID    = "d2FkaS10ZXN0LWJyb2tlcg" // any 16 bytes, in base64
	startTimeout = 3 * time.Minute
)

// A server is a JVM with a folder of its own: a broker, a controller or ZooKeeper.
type server struct {
	jvm   peer.JVM
	class string
	dir   string

	process *os.Process
	exited  chan struct{}
}

func (s *server) propertiesFile() string { return filepath.Join(s.dir, "server.properties") }
func (s *server) logFile() string        { return filepath.Join(s.dir, "server.log") }

// configure makes the server's folder, and writes its properties. The one named dataKey says where the data goes.
func (s *server) configure(p properties, dataKey string) (err error) {
	if s.dir, err = os.MkdirTemp("", "wadi-kafka-"); err != nil {
		return err
	}
	// Compression libraries unpack themselves there, and a killed JVM would leave them behind.
	s.jvm.Flags = append([]string{"-Djava.io.tmpdir=" + s.dir, "-XX:-UsePerfData"}, s.jvm.Flags...)
	p = properties{dataKey: filepath.Join(s.dir, "data")}.with(p)
	return os.WriteFile(s.propertiesFile(), []byte(p.String()), 0o600)
}

// startKafka launches a new broker or controller, having formatted its storage if it uses KRaft.
func (s *server) startKafka(ctx context.Context, p properties, features []string) error {
	s.class = "kafka.Kafka"
	if err := s.configure(p, "log.dirs"); err != nil {
		return err
	}
	if p["process.roles"] != "" {
		format := append([]string{"format", "--cluster-id", clusterID, "--config", s.propertiesFile()}, features...)
		if _, err := runJava(ctx, s.jvm.Kafka, "kafka.tools.StorageTool", format...); err != nil {
			return err
		}
	}
	return s.launch(ctx)
}

// startZooKeeper returns once a new ZooKeeper listens at addr.
func (s *server) startZooKeeper(ctx context.Context, addr string) error {
	s.class = "org.apache.zookeeper.server.ZooKeeperServerMain"
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return err
	}
	p := properties{"clientPortAddress": host, "clientPort": port, "admin.enableServer": "false", "forceSync": "no", "preAllocSize": "1024"}
	if err := s.configure(p, "dataDir"); err != nil {
		return err
	}
	if err := s.launch(ctx); err != nil {
		return err
	}
	return s.await(ctx, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (s *server) launch(ctx context.Context) error {
	cmd, err := s.jvm.Command(context.WithoutCancel(ctx), s.class, s.propertiesFile())
	if err != nil {
		return err
	}
	log, err := os.OpenFile(s.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", s.class, err)
	}
	s.process, s.exited = cmd.Process, whenExited(cmd)
	return nil
}

func whenExited(cmd *exec.Cmd) chan struct{} {
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the log says more than the exit status
		close(exited)
	}()
	return exited
}

// await repeats ready until it succeeds, and gives the server's log if it never does.
func (s *server) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return fmt.Errorf("%s exited\n%s", s.class, s.log())
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w\n%s", s.class, errors.Join(ctx.Err(), err), s.log())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (s *server) log() string {
	said, _ := os.ReadFile(s.logFile()) // There is none before the launch.
	return string(said)
}

func (s *server) end(ctx context.Context, how Shutdown) error {
	if s.process == nil {
		return nil
	}
	if err := s.process.Signal(syscall.Signal(how)); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("end %s: %w", s.class, err)
	}
	select {
	case <-s.exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("end %s: %w", s.class, ctx.Err())
	}
}

// remove kills the server and deletes its folder. It does nothing to one that was never started.
func (s *server) remove() error {
	return errors.Join(s.end(context.Background(), Kill), os.RemoveAll(s.dir))
}

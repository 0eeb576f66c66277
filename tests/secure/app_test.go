package secure

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/function/doctor"
	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/local"
)

var auths = []string{"tls", "mtls", "plain", "scram-sha-256", "scram-sha-512"}

// A site is an app that appends each value to its owner's earlier ones, by way of a global table and a repartition topic. Only the administrator sends and reads.
type site struct {
	cluster
	t            *testing.T
	auth         string
	app, in, out string
	global       string
	vault        *vault
	admin        *kgo.Client
	runner       *local.Runner

	mu  sync.Mutex
	log bytes.Buffer
}

func newSite(t *testing.T, c cluster, auth, ungranted string) *site {
	id := strings.ToLower(rand.Text()[:8])
	s := &site{cluster: c, t: t, auth: auth, app: id, in: "in-" + id, out: "out-" + id, global: "global-" + id, vault: newVault(t)}
	s.admin = c.client(t, kgo.ConsumeTopics(s.out), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	s.create("delete", 2, s.in, s.out)
	s.create("compact", 1, s.global)
	check(t, s.admin.ProduceSync(t.Context(), &kgo.Record{Topic: s.global, Key: []byte("k"), Value: []byte("owner")}).FirstErr())
	if c.principal != "" {
		c.grant(t, strings.NewReplacer("INPUT", s.in, "OUTPUT", s.out, "GLOBAL", s.global, "NAME", "by-owner", "APP", s.app), ungranted)
	}
	return s
}

func (s *site) create(policy string, partitions int32, topics ...string) {
	admin := kadm.NewClient(s.admin)
	check(s.t, must(admin.CreateTopics(s.t.Context(), partitions, -1, map[string]*string{"cleanup.policy": &policy, "retention.ms": new("-1")}, topics...)).Error())
	eventually(s.t, func() bool { return must(admin.ListTopics(s.t.Context(), topics...)).Error() == nil })
}

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *site) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

func (s *site) open() (err error) {
	in, out := wadi.NewTopic(s.in, codec.String(), codec.String()), wadi.NewTopic(s.out, codec.String(), codec.String())
	seen := wadi.NewStore("seen", codec.String(), codec.String())
	app := wadi.New(s.app)
	owners := wadi.NewGlobalTable(wadi.NewTopic(s.global, codec.String(), codec.String()))
	byOwner := wadi.NewRepartition("by-owner", codec.String(), codec.String())
	app.Stage("route", wadi.Uses(owners, byOwner), wadi.Handle(in, func(ctx context.Context, r wadi.Record[string, string]) error {
		owner, _, err := owners.Get(ctx, r.Key)
		return errors.Join(err, byOwner.Send(ctx, owner, r.Value))
	}))
	app.Stage("append", wadi.Uses(seen, out), wadi.Handle(byOwner, func(ctx context.Context, r wadi.Record[string, string]) error {
		before, _, err := seen.Get(ctx, r.Key)
		return errors.Join(err, seen.Put(ctx, r.Key, before+r.Value), out.Send(ctx, r.Key, before+r.Value))
	}))
	way := s.vault.settings(s.address, s.auth)
	s.runner, err = local.Open(s.t.Context(), local.InProcess(app), local.Brokers(s.address),
		local.Logger(slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		local.Env("WADI_KAFKA_AUTH="+strings.ToUpper(s.auth), "WADI_KAFKA_SECRET="+way.Secret, "WADI_KAFKA_CA_SECRET="+way.CASecret, "AWS_ENDPOINT_URL_SECRETS_MANAGER="+s.vault.url))
	if err == nil {
		s.t.Cleanup(func() {
			check(s.t, s.runner.Close())
			if log := s.logged(); s.t.Failed() || leaks(log) {
				s.t.Errorf("the test failed, or a secret is in the log:\n%s", log)
			}
		})
	}
	return err
}

func leaks(text string) bool {
	return strings.Contains(text, "SECRET-") || strings.Contains(text, "PRIVATE KEY")
}

func (s *site) send(value string) {
	check(s.t, s.admin.ProduceSync(s.t.Context(), &kgo.Record{Topic: s.in, Key: []byte("k"), Value: []byte(value)}).FirstErr())
}

func (s *site) expect(want string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	if got := s.admin.PollRecords(ctx, 1).Records(); len(got) != 1 || string(got[0].Key) != "owner" || string(got[0].Value) != want {
		s.t.Fatalf("got %v, want %q", got, want)
	}
}

func (s *site) goCold() {
	eventually(s.t, func() bool {
		s.runner.Lambda.RetireAll()
		return s.runner.Status().Leases+len(s.runner.Lambda.Sandboxes()) == 0
	})
}

// works demands right results, from a new sandbox that reads the changelog too.
func (s *site) works() {
	s.t.Helper()
	check(s.t, s.open())
	s.send("a")
	s.expect("a")
	s.goCold()
	s.send("b")
	s.expect("ab")
	if log := s.logged(); strings.Contains(log, "AUTHORIZATION_FAILED") {
		s.t.Error("something was denied")
	}
}

func (s *site) trimmed() {
	eventually(s.t, func() (trimmed bool) {
		starts := must(kadm.NewClient(s.admin).ListStartOffsets(s.t.Context(), s.app+"-by-owner-repartition"))
		starts.Each(func(start kadm.ListedOffset) { trimmed = trimmed || start.Offset > 0 })
		return trimmed
	})
}

func (s *site) deny(kind kmsg.ACLResourceType, prefix string, operation kmsg.ACLOperation) {
	request := kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kind, ResourceName: prefix, ResourcePatternType: kmsg.ACLResourcePatternTypePrefixed,
		Operation: operation, Principal: s.principal, Host: "*", PermissionType: kmsg.ACLPermissionTypeDeny,
	}}}
	must(request.RequestWith(s.t.Context(), s.admin))
}

// diagnosed waits until the doctor's checks that are not well match the patterns, one each and in order.
func (s *site) diagnosed(patterns ...string) {
	s.t.Helper()
	var found []doctor.Check
	defer func() {
		if s.t.Failed() {
			s.t.Logf("the doctor found %+v", found)
		}
	}()
	eventually(s.t, func() bool {
		found = slices.DeleteFunc(must(doctor.Op.Call(s.t.Context(), s.runner.Control(), control.None{})).Checks, func(c doctor.Check) bool { return c.Verdict == doctor.OK })
		return slices.EqualFunc(found, patterns, func(c doctor.Check, pattern string) bool {
			return regexp.MustCompile(pattern).MatchString(c.Name + c.Detail)
		})
	})
}

func TestOnEmbeddedKafka(t *testing.T) {
	t.Parallel()
	suite(t, fake)
}

func TestOnApacheKafka(t *testing.T) {
	if os.Getenv("WADI_TEST_JAVA") == "" {
		t.Skip("needs a JDK and Maven: run make test-secure")
	}
	listener := apache(t)
	// The embedded Kafka only closes the connection on these.
	refused(t, listener, []mistake{
		{"a wrong password for plain", "plain", "plain", withSecret(login(user, "SECRET-wrong")), "refused the login"},
		{"a wrong password for scram", "scram-sha-512", "scram-sha-512", withSecret(login(user, "SECRET-wrong")), "refused the login"},
		{"no TLS", "tls", "none", nil, "WADI_KAFKA_AUTH"},
		{"a login that is not asked for", "tls", "plain", nil, "does not offer this way"},
	})
	suite(t, listener)
}

func suite(t *testing.T, listener func(*testing.T, string) cluster) {
	for _, auth := range auths {
		t.Run(auth, func(t *testing.T) { newSite(t, listener(t, auth), auth, "").works() })
	}
	t.Run("the repartition topic is trimmed", func(t *testing.T) {
		s := newSite(t, listener(t, "plain"), "plain", "")
		s.works()
		s.trimmed()
	})
	t.Run("the doctor names each permission that is missing", func(t *testing.T) {
		s := newSite(t, listener(t, "plain"), "plain", "")
		s.works()
		s.diagnosed()
		s.deny(kmsg.ACLResourceTypeTopic, s.in, kmsg.ACLOperationRead)
		s.deny(kmsg.ACLResourceTypeTopic, s.out, kmsg.ACLOperationWrite)
		s.deny(kmsg.ACLResourceTypeTopic, s.global, kmsg.ACLOperationDescribeConfigs)
		s.deny(kmsg.ACLResourceTypeGroup, s.app, kmsg.ACLOperationRead)
		s.deny(kmsg.ACLResourceTypeTransactionalId, s.app+":route:", kmsg.ACLOperationWrite)
		s.deny(kmsg.ACLResourceTypeTopic, "__consumer_offsets", kmsg.ACLOperationDescribe)
		s.diagnosed(":route:.*principal Write", "group.*principal Read", "__consumer_offsets.*principal Describe", s.global+".*principal DescribeConfigs", s.in+".*principal Read", s.out+".*principal Write")
	})
	t.Run("topics that exist need no right to create", func(t *testing.T) {
		s := newSite(t, listener(t, "plain"), "plain", "Create")
		fails(t, s.open(), s.app+"-wadi", "Grant")
		s.create("compact", 1, s.app+"-wadi", s.app+"-wadi-status")
		s.create("compact", 2, s.app+"-seen-changelog")
		s.create("delete", 2, s.app+"-by-owner-repartition")
		s.works()
	})
	t.Run("a manifest that Kafka would delete is refused until it may be mended", func(t *testing.T) {
		s := newSite(t, listener(t, "plain"), "plain", "AlterConfigs")
		s.create("compact,delete", 1, s.app+"-wadi")
		fails(t, s.open(), s.app+"-wadi", "has cleanup.policy=compact,delete", "--add-config cleanup.policy=compact ", "AlterConfigs")
	})
	refused(t, listener, []mistake{
		{"a private CA that is not given", "tls", "tls", withCA(""), "WADI_KAFKA_CA_SECRET"},
		{"another CA", "tls", "tls", withCA(stranger.pem()), "is not trusted"},
		{"no client certificate", "mtls", "tls", nil, "mtls"},
		{"a stranger's client certificate", "mtls", "mtls", withSecret(issue(user, &stranger).secret()), "a CA that it trusts"},
	})
	// This comes last, as it leaves the password changed.
	t.Run("rotation", func(t *testing.T) {
		s := newSite(t, listener(t, "scram-sha-512"), "scram-sha-512", "")
		s.works()
		// The broker's password changes first, and the sandboxes start with the old one.
		s.setPassword(t, kadm.ScramSha512, "SECRET-next")
		probe := newVault(t)
		next := probe.settings(s.address, s.auth)
		probe.put("kafka", login(user, "SECRET-next"))
		eventually(t, func() bool { return ask(t.Context(), must(kafka.Options(next, probe.aws(), nil))) == nil })
		s.goCold()
		before := s.vault.reads.Load()
		s.send("c")
		eventually(t, func() bool { return s.vault.reads.Load() > before+2 })
		s.vault.put("kafka", login(user, "SECRET-next"))
		s.expect("abc")
	})
}

func TestInternalTopicsSuitManagedClusters(t *testing.T) {
	t.Parallel()
	s := newSite(t, fake(t, "none"), "none", "")
	created := make(chan string, 100)
	s.fake.ControlKey(kmsg.CreateTopics.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		s.fake.KeepControl()
		topic := r.(*kmsg.CreateTopicsRequest).Topics[0]
		// What MSK Serverless, MSK Express and Confluent Cloud all let a client set.
		portable := []string{"cleanup.policy", "max.message.bytes", "message.timestamp.type", "retention.bytes", "retention.ms"}
		other := slices.ContainsFunc(topic.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return !slices.Contains(portable, c.Name) })
		if !other && topic.ReplicationFactor == -1 && len(topic.ReplicaAssignment) == 0 {
			if !r.(*kmsg.CreateTopicsRequest).ValidateOnly {
				created <- topic.Topic
			}
			return nil, nil, false
		}
		response := r.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic, ErrorCode: kerr.PolicyViolation.Code}}
		return response, nil, true
	})
	s.works()
	if len(created) != 4 {
		t.Errorf("%d topics were created; want the manifest, the status, the repartition topic and the changelog", len(created))
	}
}

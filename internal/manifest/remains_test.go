package manifest

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
)

func TestEachSignOfAnEarlierRunHalts(t *testing.T) {
	for want, leave := range map[string]func(*rig){
		"committed an offset in in/0": func(r *rig) { r.commit(at("in", 0), checkpoint.At(3).Encode()) },
		"app-wadi-clocks holds": func(r *rig) {
			check(r.t, r.CreateTopic("app-wadi-clocks", 1, nil))
			r.write("app-wadi-clocks")
		},
		"offsets 0 to 0 of that topic were deleted": func(r *rig) {
			check(r.t, r.CreateTopic("app-wadi", 1, nil))
			r.write("app-wadi")
			check(r.t, r.DeleteRecords("app-wadi", 0, 1))
		},
		"transactional id app:route:0": func(r *rig) {
			r.commit(at("in", 0), kafka.Offset{At: 3})
			must(r.open().client.Fence(r.t.Context(), kafka.TransactionalID{Name: "app:route:0"}))(r.t)
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			leave(r)
			r.halts(withOwnTopics(), want, "`wadi adopt topics counts=TOPIC`")
			equal(t, r.TopicInfo(changelog) == nil, true)
		})
	}
}

func TestAFirstStartGoesOnWhereverItWasInterrupted(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.EndTxn} {
		t.Run(key.Name(), func(t *testing.T) {
			r := newRig(t)
			fault := r.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1})
			_, err := r.settle(r.open(), withOwnTopics())
			equal(t, err != nil, true)
			fault.Remove()
			// The transaction that it left open times out.
			must(r.open().client.Fence(t.Context(), kafka.TransactionalID{Name: "app-wadi"}))(t)
			equal(t, len(r.runs(withOwnTopics()).Manifest.Stages), 2)
		})
	}
}

func TestAnAppOfWhichOnlyIdsAreLeftIsNew(t *testing.T) {
	r := newRig(t)
	must(r.open().client.Fence(t.Context(), kafka.TransactionalID{Name: "app:count:0"}))(t)
	r.runs(appOf("count:in:counts"))
}

// lost returns a site whose manifest is gone, and whose offsets vouch for some of its changelogs.
func lost(t *testing.T, changelogs []string, vouched ...string) *site {
	s := newSite(t, 2, slices.Concat([]string{"in"}, changelogs)...)
	s.Remains = Remains{"a sign", changelogsAmong(s.Topics, "app")}
	proof := checkpoint.At(7)
	for _, name := range vouched {
		proof.Changelogs = proof.Changelogs.With(s.Topics[name].ID, kafka.Span{End: 1})
	}
	s.Offsets[at("in", 0)] = proof.Encode()
	return s
}

func TestTheHaltFillsInOnlyChangelogsThatAreInLittleDoubt(t *testing.T) {
	const a, b, c = "app-a-changelog", "app-b-changelog", "app-c-changelog"
	lost(t, []string{a, b}).halts(appOf("s:in:a b"), "topics a="+a+" b="+b+"`")
	lost(t, []string{a, c}).halts(appOf("s:in:a b"), "topics a="+a+" b="+c+"`")
	lost(t, []string{a, b}).halts(appOf("s:in:x y"), "topics x=TOPIC y=TOPIC`")
	lost(t, []string{a, b}).halts(appOf("s:in:a"), "topics a=TOPIC`")
	lost(t, []string{a, b}, b).halts(appOf("s:in:a"), "topics a="+b+"`")
	lost(t, []string{a, "app-two-wadi", "app-two-x-changelog"}).halts(appOf("s:in:a"), "topics a="+a+"`")
	lost(t, nil).halts(appOf("s:in"), "`wadi adopt topics`")
}

func TestAnAdoptionIsCheckedBeforeItIsBelieved(t *testing.T) {
	const a, b = "app-a-changelog", "app-b-changelog"
	s, app := lost(t, []string{a, b}, b), appOf("s:in:a")
	adopt := func(changelogs string) {
		s.manifest = Manifest{Revision: 1, Adoption: &Adoption{settings(changelogs)}}
	}
	s.Written[at(a, 0)] = true
	for given, want := range map[string]string{"x=" + b: `no changelog was given for store "a"`, "a=app-gone-changelog": "does not exist", "a=": "cannot start empty", "a=" + a: "given to none"} {
		adopt(given)
		s.halts(app, want)
	}
	adopt("a=" + b)
	equal(t, s.runs(app).Next.Unfenced, map[string]int32{"s": 2})
	equal(t, s.manifest.Admits(app.Fingerprint()) != nil, true)
	equal(t, len(s.runs(app).Start), 0) // The second partition has no offset, and its task will say so.
	equal(t, s.manifest.Changelog("app", "a"), b)
	equal(t, s.manifest.Admits(app.Fingerprint()), nil)

	adopt("a=" + b)
	s.grow("in")
	s.runs(app)
	s.halts(app, "was built on 2")
}

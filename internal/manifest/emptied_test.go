package manifest

import "testing"

func TestAManifestThatIsEmptiedUnderACoordinatorIsWrittenBack(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	coordinator := r.open()
	before := must(r.settle(coordinator, withOwnTopics()))(t).Manifest
	end, _ := must(r.admin.ListEndOffsets(ctx, "app-wadi"))(t).Lookup("app-wadi", 0)
	check(t, r.DeleteRecords("app-wadi", 0, end.Offset))
	must(r.settle(coordinator, withOwnTopics()))(t)
	check(t, must(r.open().Read(ctx))(t).Admits(before.Fingerprint))
}

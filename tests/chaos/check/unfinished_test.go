package check

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAnUnfinishedAppMayLackOnlyItsLastRecords(t *testing.T) {
	a, b, c, other := Record{pack(7), pack(1)}, Record{pack(7), pack(2)}, Record{pack(7), pack(3)}, Record{pack(8), pack(4)}
	for complaint, got := range map[string][]Record{
		"":                       {a, b},
		"has [1] doubled":        {a, a},
		"has [3] doubled":        {a, b, c, c},
		"has [2] reordered":      {b, a},
		"key [7] has [3]":        {a, c},
		"key [9] has [5], which": {a, {pack(9), pack(5)}},
	} {
		expect(t, Site{Unfinished: true}.compare("receipts", []Record{a, b, c, other}, got, byKey), complaint)
	}
	expect(t, Site{}.compare("receipts", []Record{a, b}, []Record{a}, byKey), "has lost [2]")
}

func TestAStalledBankIsCheckedUpToItsOpenTransaction(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(Partitions, "app-receipts", "app-credits", "app-statements"))
	expect(t, err, "")
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.TransactionalID("app-task"), kgo.TransactionTimeout(time.Minute))
	expect(t, err, "")
	defer client.Close()
	site := Site{App: "app", Brokers: cluster.ListenAddrs(), Admin: kadm.NewClient(client), Unfinished: true}
	orders := bankOrders(1, 100)
	receipts := newModel(orders).receipts
	write := func(receipts []Record, headers ...kgo.RecordHeader) {
		for _, r := range receipts {
			record := &kgo.Record{Topic: "app-receipts", Key: []byte(r.Key), Value: []byte(r.Value), Headers: headers}
			expect(t, client.ProduceSync(ctx, record).FirstErr(), "")
		}
	}

	expect(t, client.BeginTransaction(), "")
	write(receipts[:10])
	write(receipts[:1], kgo.RecordHeader{Key: Bystander})
	expect(t, client.EndTransaction(ctx, kgo.TryCommit), "")
	expect(t, site.AllDecided(ctx), "")

	expect(t, client.BeginTransaction(), "")
	write(receipts[9:10])
	expect(t, site.AllDecided(ctx), "has a transaction left open")
	seen, err := Bank.Verify(ctx, site, orders, nil)
	expect(t, err, "")
	if seen["outputs"] != 10 {
		t.Errorf("checked %d outputs, want the 10 that are committed", seen["outputs"])
	}

	expect(t, client.EndTransaction(ctx, kgo.TryCommit), "")
	_, err = Bank.Verify(ctx, site, orders, nil)
	expect(t, err, "doubled")
}

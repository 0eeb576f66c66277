package main

import (
	"time"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/streams"
)

type person struct {
	ID    int64  `json:"id"`
	Name  string `json:"name"`
	Email string `json:"email"`
	Card  string `json:"card"`
	City  string `json:"city"`
	State string `json:"state"`
	Time  int64  `json:"time"`
	Extra string `json:"extra"`
}

type auction struct {
	ID          int64  `json:"id"`
	Item        string `json:"item"`
	Description string `json:"description"`
	InitialBid  int64  `json:"initialBid"`
	Reserve     int64  `json:"reserve"`
	Time        int64  `json:"time"`
	Expires     int64  `json:"expires"`
	Seller      int64  `json:"seller"`
	Category    int64  `json:"category"`
	Extra       string `json:"extra"`
}

type bid struct {
	Auction int64  `json:"auction"`
	Bidder  int64  `json:"bidder"`
	Price   int64  `json:"price"`
	Time    int64  `json:"time"`
	Extra   string `json:"extra"`
}

var (
	people   = jsonTopic[person]("other")
	auctions = jsonTopic[auction]("input")
	bids     = jsonTopic[bid]("input")
)

func jsonTopic[V any](name string) *wadi.Topic[int64, V] {
	return wadi.NewTopic(name, codec.Int64(), codec.JSON[V]())
}

type seller struct {
	Name  string `json:"name"`
	City  string `json:"city"`
	State string `json:"state"`
}

func q3(b *streams.Builder) {
	local := streams.From(b, people).Filter(func(_ int64, p person) bool { return p.State == "OR" || p.State == "ID" || p.State == "CA" })
	sellers := streams.MapValues(local, func(_ int64, p person) seller { return seller{p.Name, p.City, p.State} }).As(codec.JSON[seller]()).ToTable("sellers")
	wanted := streams.From(b, auctions).Filter(func(_ int64, a auction) bool { return a.Category == 10 })
	sellerIDs := streams.MapValues(wanted, func(_ int64, a auction) int64 { return a.Seller }).As(codec.Int64()).ToTable("auctions")
	streams.JoinForeign(sellerIDs, sellers, "offers", codec.JSON[seller](),
		func(_, id int64) (int64, bool) { return id, true },
		func(_, _ int64, s seller) seller { return s },
	).To(jsonTopic[seller]("output"))
}

// bestOfWindow emits the best of each window's results so far, under the window's start.
func bestOfWindow[A, V any](results streams.Windowed[int64, A], candidate func(auction int64, result A) V, better func(a, b V) V) {
	starts := streams.Unwindow(results, func(auction int64, w streams.Window, result A) streams.Pair[int64, V] {
		return streams.Pair[int64, V]{Key: w.Start.UnixMilli(), Value: candidate(auction, result)}
	})
	streams.Map(starts, func(_ int64, p streams.Pair[int64, V]) (int64, V) { return p.Key, p.Value }).
		Repartition("windows", codec.Int64(), codec.JSON[V]()).Reduce("best", better).To(jsonTopic[V]("output"))
}

type hotItem struct {
	Auction int64 `json:"auction"`
	Count   int64 `json:"count"`
	Bids    int64 `json:"bids"`
}

func q5(b *streams.Builder) {
	counts := streams.From(b, bids).Window(streams.Hopping(10*time.Second, 2*time.Second).Final()).Count("counts")
	bestOfWindow(counts, func(id, n int64) hotItem { return hotItem{id, n, n} }, func(a, b hotItem) hotItem {
		if b.Count > a.Count || (b.Count == a.Count && b.Auction < a.Auction) {
			a, b = b, a
		}
		a.Bids += b.Bids
		return a
	})
}

type topBid struct {
	Auction int64 `json:"auction"`
	Bidder  int64 `json:"bidder"`
	Price   int64 `json:"price"`
	Bids    int64 `json:"bids"`
}

func higher(a, b topBid) topBid {
	if b.Price > a.Price || (b.Price == a.Price && b.Auction < a.Auction) {
		a, b = b, a
	}
	a.Bids += b.Bids
	return a
}

func q7(b *streams.Builder) {
	windows := streams.From(b, bids).Window(streams.Tumbling(10 * time.Second).Final())
	highest := streams.AggregateWindows(windows, "highest", codec.JSON[topBid](), func(_ int64, b bid, top topBid) topBid {
		return higher(top, topBid{b.Auction, b.Bidder, b.Price, 1})
	})
	bestOfWindow(highest, func(_ int64, top topBid) topBid { return top }, higher)
}

type newcomer struct {
	Name     string `json:"name"`
	Auctions int64  `json:"auctions"`
	Start    int64  `json:"start"`
}

func q8(b *streams.Builder) {
	registered := streams.MapValues(streams.From(b, people), func(_ int64, p person) newcomer { return newcomer{Name: p.Name} })
	opened := streams.MapValues(streams.From(b, auctions), func(int64, auction) newcomer { return newcomer{Auctions: 1} })
	both := registered.Merge(opened).As(codec.JSON[newcomer]()).Window(streams.Tumbling(10*time.Second).Final()).
		Reduce("newcomers", func(a, b newcomer) newcomer {
			return newcomer{Name: a.Name + b.Name, Auctions: a.Auctions + b.Auctions}
		})
	streams.Unwindow(both, func(_ int64, w streams.Window, n newcomer) newcomer {
		return newcomer{n.Name, n.Auctions, w.Start.UnixMilli()}
	}).
		Filter(func(_ int64, n newcomer) bool { return n.Name != "" && n.Auctions > 0 }).
		To(jsonTopic[newcomer]("output"))
}

type session struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	Bids  int64 `json:"bids"`
}

func q11(b *streams.Builder) {
	counts := streams.From(b, bids).Window(streams.Sessions(10 * time.Second).Final()).Count("sessions")
	streams.Unwindow(counts, func(_ int64, w streams.Window, n int64) session {
		return session{w.Start.UnixMilli(), w.End.UnixMilli(), n}
	}).
		To(jsonTopic[session]("output"))
}

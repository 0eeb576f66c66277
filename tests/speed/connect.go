package main

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/wadi-streams/wadi/codec/connect"
)

var (
	connectPayments  = connect.JSON[payment]()
	connectChanges   = connect.JSON[change]()
	connectOriginals = connect.Originals[change]()
)

// A change is shaped like an update from Debezium, and takes about 2 KB.
type change struct {
	Before *changedRow `json:"before"`
	After  *changedRow `json:"after"`
	Source struct {
		Connector string `json:"connector"`
		Table     string `json:"table"`
		LSN       int64  `json:"lsn"`
	} `json:"source"`
	Op   string `json:"op"`
	Time int64  `json:"ts_ms"`
}

type changedRow struct {
	ID       string          `json:"id"`
	Customer string          `json:"customer"`
	Note     string          `json:"note"`
	Amount   decimal.Decimal `json:"amount" connect:"Decimal,scale=2"`
	At       time.Time       `json:"at" connect:"io.debezium.time.MicroTimestamp"`
	Approved bool            `json:"approved"`
}

func newChange(v []byte) change {
	p := newPayment(v)
	row := &changedRow{p.ID, p.Customer, p.Note, decimal.New(p.Cents, -2), p.At, p.Approved}
	c := change{Before: row, After: row, Op: "u", Time: p.At.UnixMilli()}
	c.Source.Connector, c.Source.Table, c.Source.LSN = "postgresql", "payments", p.Cents
	return c
}

func newOriginal(v []byte) connect.Original[change] {
	return connect.Original[change]{Value: newChange(v)}
}

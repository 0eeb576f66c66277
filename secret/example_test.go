package secret_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/secret"
)

type Login struct{ Username, Password string }

var billing = secret.JSON[Login]("BILLING_LOGIN")

func charge(ctx context.Context, request *http.Request) error {
	login, err := billing.Get(ctx)
	if err != nil {
		return err
	}
	request.SetBasicAuth(login.Username, login.Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return wadi.Retry(err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return billing.Refused(ctx, errors.New(response.Status))
	case response.StatusCode >= 300:
		return wadi.Retry(fmt.Errorf("charge: %s", response.Status))
	}
	return nil
}

var invoices = wadi.NewTopic("invoices", codec.String(), codec.Int64())

func charging(url string) *wadi.App {
	app := wadi.New("charging")
	app.Stage("charge", wadi.SkipBadRecords(), wadi.Handle(invoices, func(ctx context.Context, r wadi.Record[string, int64]) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/"+r.Key, nil)
		if err != nil {
			return err
		}
		return charge(ctx, request)
	}))
	return app
}

// The app is built without reading its secret.
func Example() {
	_, err := charging("https://billing.example").Compile()
	fmt.Println(err)
	// Output: <nil>
}

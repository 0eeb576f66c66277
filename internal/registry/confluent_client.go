package registry

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/secret"
	"github.com/wadi-streams/wadi/internal/settings"
)

// A client reaches a registry that has Confluent's API.
type client struct {
	*sr.Client
	// login and ca are nil if the registry needs none.
	login        *secret.Secret[secret.Login]
	ca           *secret.Secret[*x509.CertPool]
	autoRegister bool
}

var errNoURL = fault.Haltf("set WADI_REGISTRY_URL to the schema registry's address, starting with https:// or http://")

func newClient(s settings.Registry, config aws.Config, web http.Client) (c *client, err error) {
	urls, err := addresses(s)
	if err != nil {
		return nil, err
	}
	c = &client{autoRegister: s.AutoRegister}
	if s.Secret != "" {
		if c.login, err = secret.New("WADI_REGISTRY_SECRET", s.Secret, config, secret.ParseLogin); err != nil {
			return nil, err
		}
	}
	if s.CASecret != "" {
		if c.ca, err = secret.New("WADI_REGISTRY_CA_SECRET", s.CASecret, config, secret.ParseCA); err != nil {
			return nil, err
		}
		web.Transport = privateCA{c.ca}
	}
	c.Client, err = sr.NewClient(sr.URLs(urls...), sr.UserAgent("wadi"), sr.PreReq(c.authorize), sr.HTTPClient(&web))
	return c, err
}

func addresses(s settings.Registry) (urls []string, err error) {
	for text := range strings.SplitSeq(s.URL, ",") {
		address, err := url.Parse(strings.TrimSpace(text))
		switch {
		case err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https"):
			return nil, errNoURL
		case address.User != nil:
			return nil, fault.Haltf("take the login out of WADI_REGISTRY_URL, and put it in the secret that WADI_REGISTRY_SECRET names")
		case address.Scheme == "http" && s.CASecret != "":
			return nil, fault.Haltf("WADI_REGISTRY_CA_SECRET is set, but http:// uses no TLS: start WADI_REGISTRY_URL with https://")
		}
		urls = append(urls, address.String())
	}
	return urls, nil
}

func (c *client) authorize(request *http.Request) error {
	if c.login == nil {
		return nil
	}
	login, err := c.login.Get(request.Context())
	request.SetBasicAuth(login.Username, login.Password)
	return err
}

// privateCA trusts only the authorities in a secret. Requests are rare, so each connects anew, and sees a rotation.
type privateCA struct {
	*secret.Secret[*x509.CertPool]
}

func (p privateCA) RoundTrip(request *http.Request) (*http.Response, error) {
	roots, err := p.Get(request.Context())
	if err != nil {
		return nil, err
	}
	transport := http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}
	return transport.RoundTrip(request)
}

// answer returns the registry's own error, or the zero one if err came from elsewhere.
func answer(err error) sr.ResponseError {
	if refusal, answered := errors.AsType[*sr.ResponseError](err); answered {
		return *refusal
	}
	return sr.ResponseError{}
}

// missing tells the registry's "no such subject or schema" from the 404 of a wrong address.
func missing(err error) bool { return answer(err).ErrorCode/100 == http.StatusNotFound }

// outage marks a failed request as no fault of the app's or the record's.
func (c *client) outage(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch status := answer(err).StatusCode; {
	case untrusted:
		c.ca.Doubt()
		err = fmt.Errorf("the schema registry's certificate is not trusted: if a private CA signed it, put that in the secret that WADI_REGISTRY_CA_SECRET names: %w", err)
	case status == 0:
		err = fmt.Errorf("cannot reach the schema registry: %w", err)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		c.login.Doubt()
		err = fmt.Errorf("the schema registry refused %s with status %d: check the login in WADI_REGISTRY_SECRET, and what it may do", answer(err).URL, status)
	default:
		err = fmt.Errorf("the schema registry answered %s with status %d: if that lasts, check WADI_REGISTRY_URL", answer(err).URL, status)
	}
	return fault.Mark(fault.Outage, err)
}

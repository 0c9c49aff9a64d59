// Package webhook is a channel that posts each notice to a URL, signed as the
// Standard Webhooks specification describes.
package webhook

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/net/http/httpguts"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
)

// Extension is the webhook channel.
type Extension struct{}

// ID implements extension.Extension.
func (Extension) ID() string { return "webhook" }

// Describe implements extension.Describer.
func (Extension) Describe() extension.Info {
	return extension.Info{Name: "Webhook", Description: "Posts a signed notice when a job ends or asks something", Settings: []extension.Setting{
		{Key: "url", Description: "where to post: an https URL, or http on loopback", Required: true, Secret: true, Validate: extension.SecureURL},
		{Key: "secret", Description: "the signing key: whsec_ and 24 to 64 bytes in base64", Required: true, Secret: true, Validate: checkSecret},
		{Key: "agents", Description: "whose notices to post, with commas between; by default everyone's"},
		{Key: "seals", Description: "daily, to post the log's seal too", Validate: checkSeals},
		{Key: "header.*", Description: "a header to add, such as header.Authorization", Secret: true},
	}}
}

func checkSecret(secret string) error {
	if key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")); err != nil || len(key) < 24 || len(key) > 64 {
		return errors.New("it is not 24 to 64 bytes in base64")
	}
	return nil
}

func checkSeals(value string) error {
	if value != "daily" {
		return errors.New("its only value is daily")
	}
	return nil
}

// Start implements extension.Extension.
func (Extension) Start(_ context.Context, env extension.Env) (extension.Parts, error) {
	for name, value := range env.Settings.Under("header.") {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return extension.Parts{}, fmt.Errorf("header.%s is not a valid HTTP header", name)
		}
	}
	signer, err := standard.NewWebhook(env.Settings["secret"])
	c := &channel{
		url: env.Settings["url"], headers: env.Settings.Under("header."), agents: env.Settings.List("agents"), signer: signer,
		client: &http.Client{Timeout: 15 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	if env.Settings["seals"] != "" {
		return extension.Parts{Adapters: []any{sealChannel{c}}}, err
	}
	return extension.Parts{Adapters: []any{c}}, err
}

type sealChannel struct{ *channel }

// DeliverSeal implements extension.SealChannel.
func (c sealChannel) DeliverSeal(ctx context.Context, seal events.Seal) error {
	return c.post(ctx, fmt.Sprintf("seal_%d_%d", seal.Events, seal.Time.Unix()), "log.sealed", seal)
}

type channel struct {
	url     string
	headers map[string]string
	agents  []string
	signer  *standard.Webhook
	client  *http.Client
}

// Deliver implements extension.Channel.
func (c *channel) Deliver(ctx context.Context, notice api.Notice) error {
	if len(c.agents) > 0 && !slices.Contains(c.agents, notice.Job.Agent) {
		return nil
	}
	return c.post(ctx, fmt.Sprintf("%s_%d", notice.Job.ID, notice.Cursor), "job."+string(notice.Status), notice)
}

func (c *channel) post(ctx context.Context, id, kind string, data any) error {
	now := time.Now()
	body, err := json.Marshal(map[string]any{"type": kind, "timestamp": now.UTC(), "data": data})
	if err != nil {
		return err
	}
	signature, err := c.signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	for name, value := range c.headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standard.HeaderWebhookID, id)
	request.Header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standard.HeaderWebhookSignature, signature)
	response, err := c.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("post to %s: %w", request.URL.Host, failed.Err) // the rest of the URL may be a secret
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection serves again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %d", request.URL.Host, response.StatusCode)
	}
	return nil
}

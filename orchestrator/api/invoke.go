package api

import (
	"context"
	"encoding/json"
)

// Invoker carries out the named operation as some caller, through any front.
type Invoker func(ctx context.Context, op string, request json.RawMessage) (response json.RawMessage, err error)

// Via carries out the operation through an Invoker.
func (op Op[Req, Resp]) Via(ctx context.Context, invoke Invoker, request Req) (response Resp, err error) {
	data, err := json.Marshal(request)
	if err == nil {
		data, err = invoke(ctx, op.Name, data)
	}
	if err == nil {
		err = json.Unmarshal(data, &response)
	}
	return response, err
}

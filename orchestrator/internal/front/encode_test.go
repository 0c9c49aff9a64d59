package front_test

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	fastjson "github.com/goccy/go-json"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/projection"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// fill gives about half of v's parts a value, and awkward ones where it can.
func fill(r *rand.Rand, v reflect.Value, depth int) {
	if !v.CanSet() || depth > 6 || depth > 0 && r.IntN(3) == 0 {
		return
	}
	switch v.Addr().Interface().(type) {
	case *time.Time:
		v.Set(reflect.ValueOf(time.UnixMicro(r.Int64N(1 << 52)).UTC()))
		return
	case *json.RawMessage:
		v.SetBytes([]byte("{ \"a\":\n[1.50, \"<\u2028\xff\\ud800\"], \"a\": 1e999 }"))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString([]string{"plain", "a\"b\\c\n\x00\x7f", "<&>\u2028", "é世\xff"}[r.IntN(4)])
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(r.Int64() >> r.IntN(64))
	case reflect.Uint8, reflect.Uint32, reflect.Uint64:
		v.SetUint(r.Uint64())
	case reflect.Float64:
		v.SetFloat(r.NormFloat64())
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(r, v.Elem(), depth+1)
	case reflect.Struct:
		for i := range v.NumField() {
			fill(r, v.Field(i), depth+1)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), r.IntN(3), 2))
		for i := range v.Len() {
			fill(r, v.Index(i), depth+1)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(r, key, 0)
		fill(r, value, depth+1)
		v.SetMapIndex(key, value)
	}
}

// The log, the index, requests and replies go through a faster library than the standard one.
func TestTheFastJSONAgreesWithTheStandard(t *testing.T) {
	r, schema := rand.New(rand.NewPCG(1, 2)), api.NewSchema()
	random := func(of reflect.Type) reflect.Value {
		v := reflect.New(of)
		fill(r, v.Elem(), 0)
		return v
	}
	operations := service.New(service.Config{Projection: new(projection.Projection)}).Operations()
	for range 50 {
		var values []any
		for _, op := range operations {
			values = append(values, random(op.Request).Interface(), random(op.Response).Interface())
		}
		for _, name := range schema.Types() {
			values = append(values, &events.Event{Type: name, Data: random(schema.Payload(name)).Interface().(events.Payload)})
		}
		for _, v := range values {
			line := must(json.Marshal(v))(t)
			if fast := must(fastjson.Marshal(v))(t); string(fast) != string(line) {
				t.Fatalf("a %T gives\n%s\nand not\n%s", v, fast, line)
			}
			fast, standard := blank(v), blank(v)
			err := fastjson.Unmarshal(line, fast)
			if e, is := fast.(*events.Event); is {
				*e, err = schema.Decode(line)
			}
			if want := json.Unmarshal(line, standard); (err == nil) != (want == nil) || err == nil && !reflect.DeepEqual(fast, standard) {
				t.Fatalf("%s is read as\n%+v, %v\nand not\n%+v, %v", line, fast, err, standard, want)
			}
		}
	}
}

// blank returns a pointer to the zero value of what v points to, ready to be decoded into.
func blank(v any) any {
	if e, is := v.(*events.Event); is {
		return &events.Event{Data: blank(e.Data).(events.Payload)}
	}
	return reflect.New(reflect.TypeOf(v).Elem()).Interface()
}

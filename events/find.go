package events

import (
	"reflect"
	"slices"
)

// BlobsIn returns every blob that a payload names, however deep within it. It
// looks by reflection so that a new kind of event cannot be overlooked.
func BlobsIn(data Payload) []Blob {
	return slices.DeleteFunc(find[Blob](nil, reflect.ValueOf(data)), func(b Blob) bool { return b.Size <= 0 })
}

// Finder returns a function that gives every T in an event's data, however deep
// within it. Events whose type can hold no T cost it only a look-up.
func Finder[T any](s *Schema) func(Event) []T {
	holders := map[string]bool{}
	for name, k := range s.kinds {
		holders[name] = canHold(k.payload, reflect.TypeFor[T](), map[reflect.Type]bool{})
	}
	return func(e Event) []T {
		if !holders[e.Type] {
			return nil
		}
		return find[T](nil, reflect.ValueOf(e.Data))
	}
}

func find[T any](found []T, v reflect.Value) []T {
	switch kind := v.Kind(); {
	case !v.IsValid():
	case v.Type() == reflect.TypeFor[T]():
		found = append(found, v.Interface().(T))
	case kind == reflect.Pointer || kind == reflect.Interface:
		found = find(found, v.Elem())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() || v.Type().Field(i).Anonymous {
				found = find(found, field)
			}
		}
	case kind == reflect.Map || (kind == reflect.Slice || kind == reflect.Array) && v.Type().Elem().Kind() != reflect.Uint8:
		for _, element := range v.Seq2() {
			found = find(found, element)
		}
	}
	return found
}

func canHold(t, target reflect.Type, seen map[reflect.Type]bool) bool {
	if t == target || seen[t] {
		return t == target
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		return true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return canHold(t.Elem(), target, seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if canHold(field.Type, target, seen) {
				return true
			}
		}
	}
	return false
}

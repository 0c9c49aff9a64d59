package sandbox

func systemProbes() map[string]func([]string) error { return map[string]func([]string) error{} }

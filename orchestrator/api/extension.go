package api

// The operations on extensions. A change takes effect at the node's next start.
var (
	ListExtensions     = Op[None, []ExtensionInfo]{"extension.list", Auditors}
	SwitchExtension    = Op[ExtensionSwitched, ExtensionInfo]{"extension.switch", Admins}
	ConfigureExtension = Op[ExtensionSetting, ExtensionInfo]{"extension.set", Admins}
	// WorkerExtensions gives the settings of each enabled extension that runs on workers.
	WorkerExtensions = Op[None, map[string]map[string]string]{"work.extensions", Workers}
)

// ExtensionInfo is an extension that was compiled into the server.
type ExtensionInfo struct {
	ID          string `json:"id"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Active      bool   `json:"active"`  // now
	Enabled     bool   `json:"enabled"` // at the next start
	// Error is why it did not start, or why a service of its waits to run again.
	Error    *Error        `json:"error,omitempty"`
	Settings []SettingInfo `json:"settings"`
}

// SettingInfo is a key of an extension, as it will be at the next start.
type SettingInfo struct {
	Key         string `json:"key"`
	Description string `json:"description,omitempty"`
	Value       string `json:"value,omitempty"` // never a secret's
	Set         bool   `json:"set"`
	Secret      bool   `json:"secret,omitempty"`
	Required    bool   `json:"required,omitempty"`
}

// ExtensionSetting sets a key, or unsets it if Value is empty.
type ExtensionSetting struct {
	ID    string `json:"id"`
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
}

// ExtensionSwitched enables or disables an extension.
type ExtensionSwitched struct {
	ID      string `json:"id"`
	Enabled bool   `json:"enabled"`
}

// ExtensionConfigured records a setting. For a secret one, Value is empty and
// Secret names the secret that holds it. With neither, the key is unset.
type ExtensionConfigured struct {
	ExtensionSetting
	Secret string `json:"secret,omitempty"`
}

// EventType implements events.Payload.
func (*ExtensionSwitched) EventType() string { return "extension.switched" }

// EventType implements events.Payload.
func (*ExtensionConfigured) EventType() string { return "extension.configured" }

package sandbox

// Config sets up a [Sandbox].
type Config struct {
	// Mode is a tier's name, or "auto" or "" for the best that really starts.
	Mode string
	// Dir is a scratch folder, made if missing. Sandboxes may share it, and each
	// clears away what killed ones left there.
	Dir string
	// Hidden lists folders that no program may see, even if they lie below a
	// system or interpreter folder: the data folder, above all. Dir is always
	// hidden. A Command's own Folders may lie inside them.
	Hidden []string
	Limits Limits
	// Interpreters are programs, or virtual environments, to put first on the
	// sandbox's PATH. Python and Node are otherwise found on the worker's.
	Interpreters []string

	maxABI int // lets tests use Landlock as older kernels have it
}

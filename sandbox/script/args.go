package script

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Rewrite records an argument that was changed to a path.
type Rewrite struct {
	Index int    `json:"index"` // among the step's arguments
	From  string `json:"from"`
	To    string `json:"to"`
}

// resolveArgs returns the step's arguments with the names of files resolved.
func (r *run) resolveArgs() []string {
	declared := func(key string) bool { return slices.Contains(r.contract.PathArgs, key) }
	find := r.newFinder()
	args := slices.Clone(r.Args)
	position, flagsEnded := 0, false
	flag := "" // the one just before, whose value this may be
	for i, arg := range r.Args {
		after := flag
		flag = ""
		switch isFlag := !flagsEnded && len(arg) > 1 && arg[0] == '-'; {
		case isFlag && arg == "--":
			flagsEnded = true
		case isFlag:
			if name, value, joined := strings.Cut(arg, "="); !joined {
				flag = name
			} else if declared(name) {
				args[i] = name + "=" + find.declared(value)
			}
		case after != "" && declared(after):
			args[i] = find.declared(arg)
		case after != "" && (!strings.ContainsAny(arg, "./") || find.anywhere(arg) == ""):
			// Only the script knows whether the flag takes a value. What is not
			// plainly a file is taken for one, as "csv" is in "--format csv".
		default:
			if declared(strconv.Itoa(position)) {
				args[i] = find.declared(arg)
			} else {
				args[i] = find.undeclared(arg)
			}
			position++
		}
		if args[i] != arg {
			r.result.Rewrites = append(r.result.Rewrites, Rewrite{Index: i, From: arg, To: args[i]})
		}
	}
	return args
}

// finder looks for the files that arguments name.
type finder struct {
	*run
	places func() []string // in the workspace: its top, then earlier runs, newest first
}

func (r *run) newFinder() finder {
	return finder{run: r, places: sync.OnceValue(func() []string {
		entries, _ := fs.ReadDir(r.Folder.Root().FS(), runsDir) // makeOutputDir has just used it
		var numbers []int
		for _, e := range entries {
			if n, err := strconv.Atoi(e.Name()); err == nil && e.IsDir() {
				numbers = append(numbers, n)
			}
		}
		slices.Sort(numbers)
		places := []string{"."}
		for _, n := range slices.Backward(numbers) {
			places = append(places, path.Join(runsDir, strconv.Itoa(n)))
		}
		return places
	})}
}

// declared resolves an argument that the skill says is a path.
func (f finder) declared(arg string) string {
	if arg == "" || arg == "-" || path.IsAbs(arg) || strings.Contains(arg, "://") {
		return arg
	}
	found := f.anywhere(arg)
	if found == "" && !isInside(arg) {
		found = path.Join(f.workingPath(), arg)
	} else if found == "" {
		found, f.absent = f.inWorkspace(arg), cmp.Or(f.absent, arg)
	}
	if strings.HasSuffix(arg, "/") {
		return found + "/"
	}
	return found
}

// undeclared resolves a bare file name that the script could not open as it is.
func (f finder) undeclared(arg string) string {
	if strings.Contains(arg, "/") || len(path.Ext(arg)) < 2 || path.Ext(arg) == arg {
		return arg
	}
	if f.contract.workingDir == inSkill && f.inSkill(arg) != "" {
		return arg
	}
	found := f.search(arg)
	if found == "" || found == path.Join(f.workingPath(), arg) {
		return arg
	}
	return found
}

// anywhere returns the step's path for name, or "".
func (f finder) anywhere(name string) string {
	if found := f.search(name); found != "" || len(f.Skills) == 0 {
		return found
	}
	return f.inSkill(name)
}

func (f finder) search(name string) string {
	if !isInside(name) {
		return ""
	}
	for _, place := range f.places() {
		if _, err := f.Folder.Root().Lstat(path.Join(place, name)); err == nil {
			return f.inWorkspace(path.Join(place, name))
		}
	}
	return ""
}

func (f finder) inSkill(name string) string {
	if !isInside(name) {
		return ""
	}
	if _, err := os.Lstat(path.Join(f.Skills[0].Root, f.Skills[0].Dir, name)); err != nil {
		return ""
	}
	return path.Join(f.skillPath(0), name)
}

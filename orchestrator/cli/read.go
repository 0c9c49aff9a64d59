package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/kraal/kraal/internal/problem"
)

// readInput reads up to limit bytes and one more of a file, or of stdin for "-".
func readInput(path string, limit int64) (name string, data []byte, err error) {
	name, file := "stdin", os.Stdin
	if path != "-" {
		name = path
		if file, err = os.Open(path); err == nil {
			defer file.Close()
		}
	}
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(file, limit+1))
	}
	if err != nil {
		return name, nil, problem.New(problem.Invalid, "cannot %v", err).WithHint("check the path")
	}
	return name, data, nil
}

// regularFile is an open file that can be read more than once.
type regularFile struct {
	*io.SectionReader
	io.Closer
}

func openRegular(path string) (regularFile, error) {
	info, err := os.Stat(path)
	if err != nil {
		return regularFile{}, err
	} else if !info.Mode().IsRegular() {
		return regularFile{}, fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	return regularFile{io.NewSectionReader(file, 0, info.Size()), file}, err
}

package front

import (
	"errors"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"strconv"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/inspect"
	"github.com/kraal/kraal/orchestrator/internal/service"
	"github.com/kraal/kraal/workspace"
)

// Limits on one upload.
const (
	maxUploadBytes = 64 << 30
	maxUploadFiles = 100_000
)

// eachFile streams the files of a form, under the names that they were sent with.
func eachFile(w http.ResponseWriter, r *http.Request, take func(name string, content io.Reader) error) error {
	malformed := func(why any) error {
		return problem.New(problem.Invalid, "the request is not a form of files: %v", why).WithHint("send multipart/form-data, as curl -F file=@sales.csv does")
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxUploadBytes)
	form, err := r.MultipartReader()
	if err != nil {
		return malformed(err)
	}
	for files := 0; ; files++ {
		part, err := form.NextPart()
		switch {
		case err == io.EOF && files > 0: // a wrapped EOF is a form that was cut short
			return nil
		case err != nil:
			return malformed(err)
		case files == maxUploadFiles:
			return problem.New(problem.TooLarge, "the upload has more than %d files", maxUploadFiles).WithHint("put them in an archive")
		}
		_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition")) // FileName would drop its folders
		if disposition["filename"] == "" {
			return malformed("one part has no file name")
		}
		if err := take(disposition["filename"], part); errors.Is(err, io.ErrUnexpectedEOF) {
			return malformed(err)
		} else if err != nil {
			return err
		}
	}
}

// upload spools to disk first, since a pack needs its files' sizes and order.
func (h *HTTP) upload(w http.ResponseWriter, r *http.Request, call service.Call) error {
	if err := os.MkdirAll(h.Spool, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(h.Spool, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	spool, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := eachFile(w, r, func(name string, content io.Reader) error { return h.spool(spool, path.Clean(name), content) }); err != nil {
		return err
	}
	var upload api.Upload
	files := workspace.NewBuilder()
	if err := files.AddFS(spool.FS(), ".", nil); err != nil {
		return err
	}
	if upload.Digest, err = files.Digest("."); err != nil {
		return err
	}
	if upload.Pack, err = files.Upload(r.Context(), h.Service.Store.As(call.Actor())); err != nil {
		return err
	}
	return respond(w, http.StatusOK, upload)
}

func (h *HTTP) spool(root *os.Root, name string, content io.Reader) (err error) {
	var file *os.File
	if err = fs.ErrInvalid; fs.ValidPath(name) {
		if err = root.MkdirAll(path.Dir(name), 0o700); err == nil {
			file, err = root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		}
	}
	if err != nil {
		return problem.New(problem.Invalid, "the upload cannot hold a file named %.200q", name).WithHint("give each file a relative path of its own")
	}
	for err == nil {
		if err = h.Service.Node.Room(); err == nil {
			_, err = io.CopyN(file, content, 8<<20)
		}
	}
	if closeErr := file.Close(); errors.Is(err, io.EOF) {
		return closeErr
	}
	return err
}

type download struct {
	api.JobAt
	Path string `json:"path"`
}

func (h *HTTP) download(w http.ResponseWriter, r *http.Request, call service.Call) error {
	want, err := query[download](r)
	if err != nil {
		return err
	}
	tree, err := h.Service.Files(r.Context(), call, want.JobAt)
	if err != nil {
		return err
	}
	content, err := tree.Open(r.Context(), want.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	entry, _ := tree.Lookup(want.Path)
	w.Header().Set("ETag", strconv.Quote(entry.SHA256))
	Attach(w, path.Base(entry.Path), entry.MediaType)
	Send(w, content, entry.Size)
	return nil
}

type packageOptions struct {
	Agent    string `json:"agent,omitempty"`
	Only     string `json:"only,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
	Replace  bool   `json:"replace,omitempty"`
}

func (h *HTTP) addPackage(w http.ResponseWriter, r *http.Request, call service.Call) error {
	asked, err := query[packageOptions](r)
	if err != nil {
		return err
	}
	options := load.Options{Agent: asked.Agent, Disabled: asked.Disabled, Replace: asked.Replace, Inspect: inspect.Scripts}
	if asked.Only != "" {
		options.Only = []string{asked.Only}
	}
	var name string
	var archive []byte
	err = eachFile(w, r, func(sent string, content io.Reader) (err error) {
		if name != "" {
			return problem.New(problem.Invalid, "the request has more than one archive").WithHint("send each on its own")
		}
		name = sent
		archive, err = load.ReadArchive(name, content)
		return err
	})
	if err != nil {
		return err
	}
	call.Request = "" // it takes several commands, and installing twice changes nothing
	result, err := load.AddSent(r.Context(), orchestrator.LibraryOf(h.caller(call), h.Service.Store), name, archive, options)
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, result)
}

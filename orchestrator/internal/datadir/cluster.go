package datadir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"
)

// Cluster says where the log of a cluster's node is. It stays in the node's data
// folder, so that no command starts a server with a log of its own there.
type Cluster struct {
	Server string `json:"server"`
	Creds  string `json:"creds,omitempty"`
	CA     string `json:"ca,omitempty"`
	Node   string `json:"node"` // the node's name, unless the settings give one
}

func (d Dir) clusterFile() string { return d.path("cluster.json") }

// Cluster returns the cluster that the folder has joined. Its Server is empty if there is none.
func (d Dir) Cluster() (c Cluster, err error) {
	data, err := os.ReadFile(d.clusterFile())
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, unusable(err)
	}
	return c, json.Unmarshal(data, &c)
}

// Join records the folder's cluster.
func (d Dir) Join(c Cluster) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return renameio.WriteFile(d.clusterFile(), data, 0o600)
}

// Redacted returns NATS URLs without the passwords or tokens that they may hold.
func Redacted(urls string) string {
	if !strings.Contains(urls, "@") {
		return urls
	}
	return regexp.MustCompile(`(^|,)([^,:]*://)?[^,]*@`).ReplaceAllString(urls, "$1$2")
}

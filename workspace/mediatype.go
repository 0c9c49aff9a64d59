package workspace

import (
	"net/http"
	"path"
	"strings"
)

// mediaType names a file's type from its extension, or else its first bytes.
// Package mime would ask the host's tables, which differ between machines.
func mediaType(name string, head []byte) string {
	if known := typeByExtension(strings.ToLower(path.Ext(name))); known != "" {
		return known
	}
	sniffed, _, _ := strings.Cut(http.DetectContentType(head), ";")
	return sniffed
}

// typeByExtension covers the formats that sniffing takes for plain text or zip,
// or misses.
func typeByExtension(ext string) string {
	const office = "application/vnd.openxmlformats-officedocument."
	const openDocument = "application/vnd.oasis.opendocument."
	switch ext {
	case ".txt", ".log":
		return "text/plain"
	case ".md", ".markdown":
		return "text/markdown"
	case ".csv":
		return "text/csv"
	case ".tsv":
		return "text/tab-separated-values"
	case ".html", ".htm":
		return "text/html"
	case ".css":
		return "text/css"
	case ".js", ".mjs", ".cjs":
		return "text/javascript"
	case ".py":
		return "text/x-python"
	case ".ics":
		return "text/calendar"
	case ".json":
		return "application/json"
	case ".jsonl", ".ndjson":
		return "application/x-ndjson"
	case ".yaml", ".yml":
		return "application/yaml"
	case ".toml":
		return "application/toml"
	case ".xml":
		return "application/xml"
	case ".svg":
		return "image/svg+xml"
	case ".png":
		return "image/png"
	case ".jpg", ".jpeg":
		return "image/jpeg"
	case ".tif", ".tiff":
		return "image/tiff"
	case ".mp3":
		return "audio/mpeg"
	case ".pdf":
		return "application/pdf"
	case ".rtf":
		return "application/rtf"
	case ".epub":
		return "application/epub+zip"
	case ".gz", ".tgz":
		return "application/gzip"
	case ".tar":
		return "application/x-tar"
	case ".parquet":
		return "application/vnd.apache.parquet"
	case ".doc":
		return "application/msword"
	case ".xls":
		return "application/vnd.ms-excel"
	case ".ppt":
		return "application/vnd.ms-powerpoint"
	case ".docx":
		return office + "wordprocessingml.document"
	case ".xlsx":
		return office + "spreadsheetml.sheet"
	case ".pptx":
		return office + "presentationml.presentation"
	case ".odt":
		return openDocument + "text"
	case ".ods":
		return openDocument + "spreadsheet"
	case ".odp":
		return openDocument + "presentation"
	}
	return ""
}

package view

import (
	"path/filepath"
	"strings"
)

// system is what any script may read: programs, libraries, and the settings
// that those need and that hold no secrets.
const system = `
	/usr /bin /sbin /lib /lib32 /lib64 /nix/store
	/home/linuxbrew/.linuxbrew/Cellar /home/linuxbrew/.linuxbrew/lib /home/linuxbrew/.linuxbrew/opt
	/etc/alternatives /etc/ld.so.cache /etc/ld-musl-*.path /etc/os-release
	/etc/localtime /etc/timezone /etc/locale.alias /etc/mime.types /etc/protocols /etc/services
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/crypto-policies
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf
	/etc/fonts /var/cache/fontconfig /etc/papersize /etc/ImageMagick-* /etc/matplotlibrc
	/etc/libreoffice /var/lib/libreoffice /var/spool/libreoffice /var/lib/ghostscript
	/etc/texmf /var/lib/texmf /etc/java-*-openjdk
`

// System returns the view of a machine's system folders.
func System() View {
	v := View{Paths: map[string]bool{}, Links: map[string]string{}}
	for pattern := range strings.FieldsSeq(system) {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			v.Show(path)
		}
	}
	return v
}

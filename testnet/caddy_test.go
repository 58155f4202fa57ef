package testnet_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"dshnode/testnet/browser"
	"dshnode/testnet/must"
)

// caddyfile is the guide's, but for what keeps Caddy on loopback and from changing or contacting anything.
const caddyfile = `{
	admin off
	skip_install_trust
	auto_https disable_redirects
	servers {
		protocols h1 h2
	}
}
%s {
	bind 127.0.0.1
	tls internal
	reverse_proxy %s
}
`

// startCaddy presents a page over TLS until the test ends, and returns its origin and its certificate.
func startCaddy(t *testing.T, page string) (origin string, certificate *x509.Certificate) {
	t.Helper()
	program, err := exec.LookPath("caddy")
	if err != nil {
		program, err = exec.LookPath(filepath.Join(os.Getenv("HOME"), ".cache/dshnode-ci/caddy/usr/bin/caddy"))
	}
	if err != nil {
		t.Skip("needs caddy on PATH, or where .ci/run unpacks it")
	}
	free := must.Get(net.Listen("tcp", "127.0.0.1:0"))(t)
	must.OK(t, free.Close())
	origin = "https://" + net.JoinHostPort(browser.ProxyHost, fmt.Sprint(free.Addr().(*net.TCPAddr).Port))

	dir := t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(dir, "Caddyfile"), fmt.Appendf(nil, caddyfile, origin, page), 0o600))
	var log bytes.Buffer
	caddy := exec.CommandContext(t.Context(), program, "run")
	caddy.Dir, caddy.Stderr = dir, &log
	caddy.Env = []string{"HOME=" + dir, "XDG_DATA_HOME=" + dir, "XDG_CONFIG_HOME=" + dir}
	must.OK(t, caddy.Start())
	t.Cleanup(func() {
		if _ = caddy.Wait(); t.Failed() { // the end of the test has killed it
			t.Logf("Caddy said:\n%s", &log)
		}
	})
	eventually(t, func() error {
		root, err := os.ReadFile(filepath.Join(dir, "caddy/pki/authorities/local/root.crt"))
		if err != nil {
			return err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(root)
		conn, err := tls.Dial("tcp", free.Addr().String(), &tls.Config{ServerName: browser.ProxyHost, RootCAs: roots})
		if err != nil {
			return err
		}
		certificate = conn.ConnectionState().PeerCertificates[0]
		return conn.Close()
	})
	return origin, certificate
}

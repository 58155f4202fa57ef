package client

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"dshnode/node/api"
)

// SocketFile is the name of the node's socket in its home. Where that path is too long for a
// socket, it is a symbolic link to the socket, which is then in a private temporary folder.
const SocketFile = "node.sock"

// Socket returns the path of the socket of the node in home, whether or not the node still listens.
func Socket(home string) (string, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return "", err
	}
	path, err := filepath.EvalSymlinks(filepath.Join(home, SocketFile))
	if err != nil {
		return "", err
	}
	// A link can outlive its temporary folder, and another user can then make one of that name.
	owner, err := ownerOf(home)
	if err != nil {
		return "", err
	}
	for _, p := range []string{path, filepath.Dir(path)} {
		if uid, err := ownerOf(p); err != nil || uid != owner {
			return "", fs.ErrNotExist
		}
	}
	return path, nil
}

func ownerOf(path string) (uint32, error) {
	var info syscall.Stat_t
	if err := syscall.Stat(path, &info); err != nil {
		return 0, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	return info.Uid, nil
}

func dialHome(ctx context.Context, home string) (net.Conn, error) {
	var conn net.Conn
	path, err := Socket(home)
	if err == nil {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
	}
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(err, fs.ErrPermission) && inCodexSandbox(os.Getenv):
		return nil, api.Errorf(api.Forbidden, "Codex's sandbox keeps commands from the node's socket; use the dshnode tools instead, such as chat_send "+
			"and chat_read. If you have none, ask your user to run `dshnode connect codex`")
	case errors.Is(err, fs.ErrPermission):
		return nil, api.Errorf(api.Forbidden, "this user may not open the node's socket in %s; run as the user who owns it", home)
	case errors.Is(err, syscall.EAGAIN):
		return nil, api.Errorf(api.Busy, "the node in %s is not taking connections just now; try again", home)
	case errors.Is(err, fs.ErrNotExist) && HolderPID(home) != 0:
		return nil, api.Errorf(api.NoNode, "%s holds %s and has no socket: it is starting or stopping; try again in a moment", Holder(home), home)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return nil, api.Errorf(api.NoNode, "no node is running in %s; start one with `dshnode up`", home)
	}
	return nil, api.Errorf(api.NoNode, "no node can be reached in %s (%v); start one with `dshnode up`", home, err)
}

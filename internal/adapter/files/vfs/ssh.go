package vfs

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"trestle/internal/conn"
	"trestle/internal/fault"
	"trestle/internal/setting"
)

// errHostKey stops a handshake before anything of ours is shown to the server.
var errHostKey = errors.New("unknown host key")

// dialSSH logs in. A fingerprint does not tell its key's type, so each type that the server has is tried until one is pinned.
func dialSSH(ctx context.Context, c *conn.Connection) (*ssh.Client, error) {
	config, err := sshConfig(c)
	if err != nil {
		return nil, fault.Unreachable.Wrap(fmt.Errorf("connection %s: %w", c.Name, err))
	}
	var shown []string
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if c.Settings.Insecure || pinned(c.Settings.HostKey, key) {
			return nil
		}
		shown = append(shown, key.Type()+" "+ssh.FingerprintSHA256(key))
		config.HostKeyAlgorithms = slices.DeleteFunc(slices.Clone(config.HostKeyAlgorithms), func(algorithm string) bool {
			return algorithm == key.Type() || key.Type() == ssh.KeyAlgoRSA && strings.HasPrefix(algorithm, "rsa-")
		})
		return errHostKey
	}
	for {
		client, err := handshake(ctx, c, config)
		_, noneInCommon := errors.AsType[*ssh.AlgorithmNegotiationError](err)
		switch {
		case errors.Is(err, errHostKey) && len(config.HostKeyAlgorithms) > 0 && c.Settings.HostKey != "":
			continue
		case errors.Is(err, errHostKey), noneInCommon && shown != nil:
			return nil, fault.Halted.Wrap(fmt.Errorf("the server's host key is %s, and the connection's hostkey is %s; "+
				"change that only once the server's owner has confirmed the key", strings.Join(shown, " or "), describePins(c.Settings.HostKey)))
		case noneInCommon:
			err = fmt.Errorf("%w; an outdated one can be allowed under the connection's `algorithms`", err)
		case err != nil && strings.Contains(err.Error(), "unable to authenticate"):
			return nil, fault.Refused.Wrap(err)
		}
		return client, fault.Unreachable.Wrap(err)
	}
}

func handshake(ctx context.Context, c *conn.Connection, config *ssh.ClientConfig) (*ssh.Client, error) {
	address := c.HostPort("22")
	socket, err := c.Dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	secure, channels, requests, err := ssh.NewClientConn(c.Watch(socket), address, config) // it closes the socket when it fails
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(secure, channels, requests), nil
}

func listed(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r <= ' ' })
}

// pinned knows a key by any word that OpenSSH or WinSCP would write for it.
func pinned(pins string, key ssh.PublicKey) bool {
	spellings := []string{
		strings.TrimPrefix(ssh.FingerprintSHA256(key), "SHA256:"), ssh.FingerprintLegacyMD5(key), base64.RawStdEncoding.EncodeToString(key.Marshal()),
	}
	return slices.ContainsFunc(listed(pins), func(word string) bool {
		return slices.Contains(spellings, strings.TrimRight(strings.TrimPrefix(strings.TrimPrefix(word, "SHA256:"), "MD5:"), "="))
	})
}

func describePins(pins string) string {
	words := listed(pins)
	for i, word := range words {
		if data, err := base64.StdEncoding.DecodeString(word); err == nil {
			if key, err := ssh.ParsePublicKey(data); err == nil {
				words[i] = ssh.FingerprintSHA256(key)
			}
		}
	}
	return cmp.Or(strings.Join(words, " "), "not set")
}

func sshConfig(c *conn.Connection) (*ssh.ClientConfig, error) {
	allowed, outdated := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	allowed.HostKeys = slices.DeleteFunc(allowed.HostKeys, func(name string) bool { return strings.Contains(name, "-cert-") })
	for _, name := range listed(c.Settings.Algorithms) {
		known := false
		for into, from := range map[*[]string][]string{
			&allowed.KeyExchanges: outdated.KeyExchanges, &allowed.Ciphers: outdated.Ciphers, &allowed.MACs: outdated.MACs, &allowed.HostKeys: outdated.HostKeys,
		} {
			if slices.Contains(from, name) {
				*into = append(*into, name)
			}
			known = known || slices.Contains(*into, name)
		}
		if !known {
			return nil, fmt.Errorf("algorithms: %q is unknown%s", name,
				setting.Suggest(name, slices.Concat(outdated.KeyExchanges, outdated.Ciphers, outdated.MACs, outdated.HostKeys)))
		}
	}
	config := &ssh.ClientConfig{HostKeyAlgorithms: allowed.HostKeys}
	config.KeyExchanges, config.Ciphers, config.MACs = allowed.KeyExchanges, allowed.Ciphers, allowed.MACs
	return config, addLogins(c, config)
}

// addLogins offers the key first, which servers that want both expect.
func addLogins(c *conn.Connection, config *ssh.ClientConfig) error {
	var password string
	if config.User, password = c.Login(); c.Settings.Key != "" {
		signer, err := privateKey(c)
		if err != nil {
			return fmt.Errorf("key: %w; it must be in OpenSSH's or PEM form, to which puttygen converts a .ppk file", err)
		}
		config.Auth = append(config.Auth, ssh.PublicKeys(signer))
	}
	if password == "" {
		return nil
	}
	tried := false // a wrong password is shown once, not once in each way
	config.Auth = append(config.Auth,
		ssh.PasswordCallback(func() (string, error) { tried = true; return password, nil }),
		ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			if tried {
				return nil, errors.New("unable to authenticate: the password was refused")
			}
			return slices.Repeat([]string{password}, len(questions)), nil
		}))
	return nil
}

func privateKey(c *conn.Connection) (ssh.Signer, error) {
	text, err := c.PEM(c.Settings.Key)
	if err != nil {
		return nil, err
	} else if c.Settings.Passphrase != "" {
		return ssh.ParsePrivateKeyWithPassphrase(text, []byte(c.Settings.Passphrase))
	}
	return ssh.ParsePrivateKey(text)
}

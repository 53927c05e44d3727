package image

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Image returns the stored image, with the config bytes that were inspected. A layer is hashed as it is read: one that
// was changed gives an IMAGE_MISMATCH failure in place of io.EOF, so nothing of it may be used before it is read to
// its very end. A tar reader stops short of that; Close then reads the rest, and returns the failure.
func (i *Inspected) Image() (v1.Image, error) { return assemble(i.rawConfig, i.store.open) }

// Blobs visits each layer and then the config, so that whoever holds the config holds the whole image.
func (i *Inspected) Blobs(visit func(digest string, content io.Reader) error) error {
	seen := map[v1.Hash]bool{}
	for _, digest := range append(slices.Clone(i.Config.RootFS.DiffIDs), digestOf(i.rawConfig)) {
		if seen[digest] {
			continue
		}
		seen[digest] = true
		content, err := i.store.open(digest)
		if err != nil {
			return err
		}
		if err := cmp.Or(visit(digest.String(), content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Fetch stores the image with an ID from the blobs that Blobs gave elsewhere. It verifies each.
func (s *Store) Fetch(id string, open func(digest string) (io.ReadCloser, error)) error {
	config, err := readDocument(func() (io.ReadCloser, error) { return open(id) })
	if err != nil {
		return err
	}
	if actual := digestOf(config); actual.String() != id {
		return damaged(fmt.Errorf("a config that should have the digest %s has %s", id, actual))
	}
	image, err := assemble(config, func(digest v1.Hash) (io.ReadCloser, error) { return open(digest.String()) })
	if err == nil {
		_, err = s.Put(image)
	}
	return err
}

// assemble makes an image of a config and a way to open its uncompressed layers.
func assemble(config []byte, open func(v1.Hash) (io.ReadCloser, error)) (v1.Image, error) {
	return partial.UncompressedToImage(assembled{config, open})
}

// assembled is the least from which go-containerregistry derives a whole image.
type assembled struct {
	config []byte
	open   func(v1.Hash) (io.ReadCloser, error)
}

func (a assembled) RawConfigFile() ([]byte, error)    { return a.config, nil }
func (assembled) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

func (a assembled) LayerByDiffID(digest v1.Hash) (partial.UncompressedLayer, error) {
	return assembledLayer{digest, a.open}, nil
}

type assembledLayer struct {
	digest v1.Hash
	open   func(v1.Hash) (io.ReadCloser, error)
}

func (l assembledLayer) DiffID() (v1.Hash, error)             { return l.digest, nil }
func (l assembledLayer) Uncompressed() (io.ReadCloser, error) { return l.open(l.digest) }
func (assembledLayer) MediaType() (types.MediaType, error)    { return types.OCILayer, nil }

func (s *Store) open(digest v1.Hash) (io.ReadCloser, error) {
	file, err := os.Open(s.path(digest))
	if err != nil {
		return nil, unreadable(digest, err)
	}
	return &verified{file: file, hash: sha256.New(), store: s, digest: digest}, nil
}

// verified reads a blob, and ends in io.EOF only if it had its digest.
type verified struct {
	file   *os.File
	hash   hash.Hash
	store  *Store
	digest v1.Hash
}

func (v *verified) Read(buffer []byte) (int, error) {
	n, err := v.file.Read(buffer)
	v.hash.Write(buffer[:n])
	switch {
	case errors.Is(err, io.EOF) && hex.EncodeToString(v.hash.Sum(nil)) != v.digest.Hex:
		return n, v.store.changed(v.digest)
	case err != nil && !errors.Is(err, io.EOF):
		return n, unreadable(v.digest, err)
	}
	return n, err
}

func (v *verified) Close() error {
	_, err := io.Copy(io.Discard, v)
	_ = v.file.Close() // it was only read
	return err
}

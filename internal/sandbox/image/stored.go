package image

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Image returns the stored image, with the config bytes that were inspected. A layer is hashed as it is read: one that
// was changed gives an IMAGE_MISMATCH failure in place of io.EOF, so nothing of it may be used before it is read to
// its very end. A tar reader stops short of that; Close then reads the rest, and returns the failure.
func (i *Inspected) Image() (v1.Image, error) { return partial.UncompressedToImage(stored{i}) }

type stored struct{ *Inspected }

func (s stored) RawConfigFile() ([]byte, error)    { return s.rawConfig, nil }
func (stored) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

func (s stored) LayerByDiffID(digest v1.Hash) (partial.UncompressedLayer, error) {
	return storedLayer{s.store, digest}, nil
}

type storedLayer struct {
	store  *Store
	digest v1.Hash
}

func (l storedLayer) DiffID() (v1.Hash, error)             { return l.digest, nil }
func (l storedLayer) Uncompressed() (io.ReadCloser, error) { return l.store.open(l.digest) }
func (storedLayer) MediaType() (types.MediaType, error)    { return types.OCILayer, nil }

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

package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/klauspost/compress/zstd"
)

const maxArchiveEntries = 100_000

// files opens the members of a saved image by name. Nothing is ever extracted, so no name can escape a folder.
type files func(name string) (io.ReadCloser, error)

func openFiles(location string) (_ files, cleanup func(), err error) {
	if info, err := os.Stat(location); err == nil && info.IsDir() { // a named pipe can be opened only once
		root, err := os.OpenRoot(location)
		if err != nil {
			return nil, nil, err
		}
		return func(name string) (io.ReadCloser, error) { return root.Open(name) }, func() { _ = root.Close() }, nil
	}
	file, cleanup, err := openSeekable(location)
	if err != nil {
		return nil, nil, err
	}
	members, err := indexArchive(file)
	if err != nil {
		cleanup()
		return nil, nil, fmt.Errorf("it is not a whole tar archive: %w", err)
	}
	return members, cleanup, nil
}

// openSeekable opens an archive, by way of a temporary file if it is compressed or comes through a pipe.
func openSeekable(location string) (_ *os.File, cleanup func(), err error) {
	file, err := os.Open(location)
	if err != nil {
		return nil, nil, err
	}
	magic := make([]byte, len(zstdMagic))
	if _, err := file.ReadAt(magic, 0); err == nil && !bytes.HasPrefix(magic, gzipMagic) && !bytes.Equal(magic, zstdMagic) {
		return file, func() { _ = file.Close() }, nil
	}
	contents, err := decompress(file)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = contents.Close() }()
	plain, err := os.CreateTemp("", "glassbox-image-")
	if err != nil {
		return nil, nil, err
	}
	cleanup = func() { _, _ = plain.Close(), os.Remove(plain.Name()) }
	if _, err = io.Copy(plain, &incoming{ReadCloser: contents, room: new(int64(MaxBytes))}); err == nil {
		_, err = plain.Seek(0, io.SeekStart)
	}
	if err != nil {
		cleanup()
		return nil, nil, err
	}
	return plain, cleanup, nil
}

type seekable interface {
	io.ReadSeeker
	io.ReaderAt
}

func indexArchive(file seekable) (files, error) {
	type member struct {
		offset, size int64
		link         string
	}
	members, archive := map[string]member{}, tar.NewReader(file)
	for entries := 0; ; entries++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		} else if entries == maxArchiveEntries {
			return nil, fmt.Errorf("it has more than %d entries", maxArchiveEntries)
		}
		switch name := path.Clean(header.Name); header.Typeflag {
		case tar.TypeReg:
			offset, err := file.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			members[name] = member{offset: offset, size: header.Size}
		case tar.TypeSymlink: // how docker save repeats a layer
			members[name] = member{link: path.Join(path.Dir(name), header.Linkname)}
		case tar.TypeLink:
			members[name] = member{link: path.Clean(header.Linkname)}
		}
	}
	return func(name string) (io.ReadCloser, error) {
		m, found := members[path.Clean(name)]
		if m.link != "" {
			m, found = members[m.link]
		}
		if !found || m.link != "" {
			return nil, fmt.Errorf("%.100q: %w", name, fs.ErrNotExist)
		}
		return io.NopCloser(io.NewSectionReader(file, m.offset, m.size)), nil
	}, nil
}

var gzipMagic, zstdMagic = []byte{0x1f, 0x8b}, []byte{0x28, 0xb5, 0x2f, 0xfd}

// decompress undoes gzip or zstd, and passes anything else through. It takes over the closing of its argument.
func decompress(packed io.ReadCloser) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(packed, 64<<10)
	result := struct {
		io.Reader
		io.Closer
	}{buffered, packed}
	var err error
	switch magic, _ := buffered.Peek(len(zstdMagic)); {
	case bytes.HasPrefix(magic, gzipMagic):
		result.Reader, err = gzip.NewReader(buffered)
	case bytes.Equal(magic, zstdMagic): // with a concurrency of 1 it starts no goroutine, and needs no closing
		result.Reader, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(256<<20))
	}
	if err != nil {
		return nil, errors.Join(err, packed.Close())
	}
	return result, nil
}

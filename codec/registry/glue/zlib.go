package glue

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
)

// maxInflated keeps a small record from filling the function's memory.
const maxInflated = 32 << 20

var errTooLarge = fmt.Errorf("it is larger than %d MiB when not compressed", maxInflated>>20)

// A deflater and an inflater each hold tables that cost far more to make than a record does to compress.
type deflater struct {
	*zlib.Writer
	out bytes.Buffer
}

type inflater struct {
	zlib io.Reader
	in   bytes.Reader
	out  bytes.Buffer
}

var (
	deflaters = sync.Pool{New: func() any { return &deflater{Writer: zlib.NewWriter(nil)} }}
	inflaters = sync.Pool{New: func() any { return new(inflater) }}
)

// compress compresses the record at buf[start:].
func compress(buf []byte, start int) ([]byte, error) {
	body := start + headerSize
	if len(buf)-body > maxInflated {
		return nil, errTooLarge
	}
	d := deflaters.Get().(*deflater)
	defer deflaters.Put(d)
	d.out.Reset()
	d.Reset(&d.out)
	_, err := d.Write(buf[body:])
	err = errors.Join(err, d.Close())
	buf[start+1] = compressed
	return append(buf[:body], d.out.Bytes()...), err
}

func inflate(data []byte) ([]byte, error) {
	f := inflaters.Get().(*inflater)
	defer inflaters.Put(f)
	f.out.Reset()
	err := f.open(data)
	if err == nil {
		_, err = f.out.ReadFrom(io.LimitReader(f.zlib, maxInflated+1))
	}
	switch {
	case err != nil || (f.out.Len() <= maxInflated && f.in.Len() > 0):
		return nil, errors.New("its header says that it is compressed, but it is not valid zlib")
	case f.out.Len() > maxInflated:
		return nil, errTooLarge
	}
	return bytes.Clone(f.out.Bytes()), nil
}

func (f *inflater) open(data []byte) (err error) {
	f.in.Reset(data)
	if reused, ok := f.zlib.(zlib.Resetter); ok {
		return reused.Reset(&f.in, nil)
	}
	f.zlib, err = zlib.NewReader(&f.in)
	return err
}

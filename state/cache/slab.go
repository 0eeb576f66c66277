package cache

import "math/bits"

const (
	// The first pages are small, since a sandbox may have thousands of stores that are nearly empty.
	firstPageBytes, pageBytes = 256, 64 << 10
	// A block larger than this has a page to itself.
	largestShared = pageBytes / 8
)

// A block is where some bytes lie in a slab.
type block struct {
	page   uint32
	offset uint16
}

// A slab hands out blocks from pages of bytes, which the collector does not scan.
type slab struct {
	pages [][]byte
	// open is the page that new blocks come from, and left is how many of its bytes are unused.
	open uint32
	left int
	// free holds the released blocks by size class, and spare is their bytes.
	free  [][]block
	spare int64
	// vacant holds the numbers of pages that were released whole.
	vacant []uint32
}

// roundUp returns the size of the block that holds n bytes, and its class. At most an eighth, or 15 bytes, is wasted.
func roundUp(n int) (size, class int) {
	shift := max(4, bits.Len(uint(n-1))-4)
	steps := (n-1)>>shift + 1
	return steps << shift, (shift-4)*8 + steps
}

func (s *slab) bytes(b block, n int) []byte {
	from := int(b.offset)
	return s.pages[b.page][from : from+n : from+n]
}

func (s *slab) take(n int) block {
	size, class := roundUp(n)
	switch {
	case size > largestShared:
		return block{page: s.addPage(size)}
	case class < len(s.free) && len(s.free[class]) > 0:
		s.spare -= int64(size)
		return takeFirst(&s.free[class])
	case s.left < size:
		s.left = max(size, firstPageBytes<<min(len(s.pages), bits.Len(pageBytes/firstPageBytes)-1))
		s.open = s.addPage(s.left)
	}
	b := block{s.open, uint16(len(s.pages[s.open]) - s.left)}
	s.left -= size
	return b
}

func (s *slab) addPage(size int) uint32 {
	if len(s.vacant) == 0 {
		s.pages = append(s.pages, make([]byte, size))
		return uint32(len(s.pages) - 1)
	}
	page := takeFirst(&s.vacant)
	s.pages[page] = make([]byte, size)
	return page
}

// release leaves the block's bytes as they are until the next take.
func (s *slab) release(b block, n int) {
	size, class := roundUp(n)
	if size > largestShared {
		s.pages[b.page], s.vacant = nil, append(s.vacant, b.page)
		return
	}
	for len(s.free) <= class {
		s.free = append(s.free, nil)
	}
	s.free[class], s.spare = append(s.free[class], b), s.spare+int64(size)
}

// takeFirst reuses room in the order in which it was freed. Entries that expire in order then lie in order, and memory is read straight through.
func takeFirst[T any](free *[]T) T {
	first := (*free)[0]
	*free = (*free)[1:]
	return first
}

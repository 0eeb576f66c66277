package avro

import (
	"bytes"
	"strings"
)

// difference compares two encodings as values, and returns the first field in which they differ.
func difference(n *node, normalize step, one, other []byte) (path string, differs bool, err error) {
	a, b := newCursor(), newCursor()
	defer a.release()
	defer b.release()
	if one, err = a.run(normalize, one); err != nil {
		return "", false, err
	}
	if other, err = b.run(normalize, other); err != nil {
		return "", false, err
	}
	a.in, b.in = one, other
	path, differs = differ(n, a, b)
	return path, differs, nil
}

// differ walks two values in normal form.
func differ(n *node, a, b *cursor) (path string, differs bool) {
	switch {
	case n.meaning.family == decimal:
		return "", a.unscaled(n).Cmp(b.unscaled(n)) != 0
	case n.kind == kindString || n.kind == kindBytes:
		// Go holds these whole, but a type may spell its value anew, as a UUID does in lower case.
		a.bytes()
		b.bytes()
		return "", false
	case n.kind == kindInt || n.kind == kindLong || n.kind == kindEnum:
		return "", a.long() != b.long()
	case n.kind == kindUnion:
		branch := a.long()
		if branch != b.long() {
			return "", true
		}
		return differ(n.parts[branch], a, b)
	case n.kind == kindRecord:
		for i, part := range n.parts {
			if path, differs = differ(part, a, b); differs {
				return strings.TrimSuffix(n.Fields[i].Name+"."+path, "."), true
			}
		}
		return "", false
	case n.kind == kindArray || n.kind == kindMap:
		return itemsDiffer(n, a, b)
	}
	return "", !bytes.Equal(a.take(n.fixedSize()), b.take(n.fixedSize()))
}

func itemsDiffer(n *node, a, b *cursor) (path string, differs bool) {
	for {
		count := a.long()
		if other := b.long(); count != other || count == 0 {
			return "", count != other
		}
		for range count {
			if n.kind == kindMap && !bytes.Equal(a.bytes(), b.bytes()) {
				return "", true
			}
			if path, differs = differ(n.parts[0], a, b); differs {
				return path, true
			}
		}
	}
}

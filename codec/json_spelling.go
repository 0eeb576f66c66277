package codec

import (
	"bytes"
	"hash/crc32"
)

// Spelling implements [Speller]. The shape is the names and punctuation in any order. The style is their order, and the space between them.
func (c *jsonCodec[T]) Spelling(_ Field, data []byte) (s Spelling) {
	for len(data) > 0 {
		token, rest := nextToken(data)
		data = rest
		switch token[0] {
		case '"':
			if !bytes.HasPrefix(bytes.TrimLeft(rest, jsonSpace), []byte(":")) {
				continue
			}
			s.Shape += foldedSum(token)
		case '{', '}', '[', ']', ':', ',':
			s.Shape += foldedSum(token)
		case ' ', '\t', '\r', '\n':
		default:
			continue
		}
		s.Style = crc32.Update(s.Style, crc32.IEEETable, token)
	}
	return s
}

const jsonSpace = " \t\r\n"

// nextToken splits off a string, or else one byte.
func nextToken(data []byte) (token, rest []byte) {
	end := 1
	for data[0] == '"' && end < len(data) {
		if end++; data[end-1] == '"' {
			break
		} else if data[end-1] == '\\' {
			end = min(end+1, len(data))
		}
	}
	return data[:end], data[end:]
}

// foldedSum ignores letter case, as decoding does in a field's name.
func foldedSum(token []byte) uint32 {
	const fnvOffset, fnvPrime, lowerCase = 2166136261, 16777619, 0x20
	sum := uint32(fnvOffset)
	for _, b := range token {
		if 'A' <= b && b <= 'Z' {
			b |= lowerCase
		}
		sum = (sum ^ uint32(b)) * fnvPrime
	}
	return sum
}

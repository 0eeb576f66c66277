package wadi

import "github.com/wadi-streams/wadi/codec"

// Codecs returns those given to [NewStore].
func (s *Store[K, V]) Codecs() (keys codec.Codec[K], values codec.Codec[V]) {
	return s.shelf.Keys, s.shelf.Values
}

// Name returns the name given to [NewWindowStore].
func (s *WindowStore[K, V]) Name() string { return s.windows.Store.Name }

// Codecs returns those given to [NewWindowStore].
func (s *WindowStore[K, V]) Codecs() (keys codec.Codec[K], values codec.Codec[V]) {
	return s.windows.Keys, s.windows.Values
}

// Name returns the name given to [NewSessionStore].
func (s *SessionStore[K, V]) Name() string { return s.sessions.Store.Name }

// Codecs returns those given to [NewSessionStore].
func (s *SessionStore[K, V]) Codecs() (keys codec.Codec[K], values codec.Codec[V]) {
	return s.sessions.Keys, s.sessions.Values
}

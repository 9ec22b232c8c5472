// Package spm holds the messages of a SentencePiece model file.
package spm

//go:generate buf generate

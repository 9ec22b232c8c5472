package document

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	maxPages        = 20_000
	maxPDFiumMemory = 1 << 30
	wasmPageBytes   = 64 << 10
	maxStampLines   = 6 // that a scanner or a running head adds to a picture
	pagePatience    = 30 * time.Second
)

// engine is PDFium, compiled once. Each document gets an instance of its own, so a crash or a hang ends with it.
type engine struct {
	patience time.Duration // for opening a document, and for each page
	once     sync.Once
	pool     pdfium.Pool
	err      error
}

func (e *engine) start() {
	e.pool, e.err = webassembly.Init(webassembly.Config{
		Context:  experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0)),
		MaxTotal: runtime.GOMAXPROCS(0),
		FSConfig: wazero.NewFSConfig(), // with nothing mounted; nil would mount /
		RuntimeConfig: wazero.NewRuntimeConfig().
			WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
			WithMemoryLimitPages(maxPDFiumMemory / wasmPageBytes).
			WithCloseOnContextDone(true), // or else Kill could not stop a loop
		Stdout: io.Discard,
		Stderr: io.Discard,
	})
}

func (e *engine) close() error {
	pool := e.pool
	if pool == nil {
		return nil
	}
	e.pool, e.err = nil, errors.New("the reader is closed")
	return pool.Close()
}

// pdfPages is what PDFium finds on each page.
type pdfPages struct {
	lines    [][]line
	pictured []int // the pages, from 0, that have a picture and hardly any text
}

func (e *engine) pages(ctx context.Context, file io.ReadSeeker, size int64) (pdfPages, error) {
	if e.once.Do(e.start); e.err != nil {
		return pdfPages{}, fmt.Errorf("PDFium does not start: %w", e.err)
	}
	instance, err := e.pool.GetInstanceWithContext(ctx)
	if err != nil {
		return pdfPages{}, fmt.Errorf("PDFium does not start: %w", err)
	}
	kill := sync.OnceFunc(func() { _ = instance.Kill() })
	defer kill()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, kill)
	watchdog := time.AfterFunc(e.patience, func() {
		cancel(fmt.Errorf("one of its pages takes over the limit of %v to read: it may be damaged", e.patience))
	})
	defer watchdog.Stop()

	pages, err := readPages(instance, file, size, func() { watchdog.Reset(e.patience) })
	if ctx.Err() != nil {
		return pdfPages{}, context.Cause(ctx)
	}
	return pages, err
}

func readPages(instance pdfium.Pdfium, file io.ReadSeeker, size int64, progress func()) (pdfPages, error) {
	opened, err := instance.OpenDocument(&requests.OpenDocument{FileReader: file, FileReaderSize: size})
	if errors.Is(err, pdferrors.ErrPassword) || errors.Is(err, pdferrors.ErrSecurity) {
		return pdfPages{}, errors.New("it is encrypted: save a copy with no password")
	}
	if err != nil {
		return pdfPages{}, errors.New("it is damaged, or no PDF file")
	}
	// go-pdfium holds on to the file until then.
	defer func() { _, _ = instance.FPDF_CloseDocument(&requests.FPDF_CloseDocument{Document: opened.Document}) }()
	count, err := instance.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil || count.PageCount <= 0 {
		return pdfPages{}, errors.New("it is damaged: it has no pages")
	}
	if count.PageCount > maxPages {
		return pdfPages{}, fmt.Errorf("its %d pages are over the limit of %d: split the document", count.PageCount, maxPages)
	}
	pages := make([][]line, count.PageCount)
	var pictured []int
	textBytes := 0
	for i := range pages {
		progress()
		page := requests.Page{ByIndex: &requests.PageByIndex{Document: opened.Document, Index: i}}
		words, err := readWords(instance, page)
		if err != nil {
			// The error of a crash is a WebAssembly stack trace, of no use to the user.
			return pdfPages{}, fmt.Errorf("page %d is damaged, or needs over the limit of %d MiB of memory", i+1, maxPDFiumMemory>>20)
		}
		if pages[i] = linesOf(words); len(pages[i]) <= maxStampLines && hasPicture(instance, page) {
			pictured = append(pictured, i)
		}
		for _, l := range pages[i] {
			textBytes += len(l.text)
		}
		if textBytes > maxTextBytes {
			return pdfPages{}, tooLarge("its text", maxTextBytes)
		}
	}
	return pdfPages{pages, pictured}, nil
}

// hasPicture tells a scanned page from a blank one. A scan may be wrapped in a form, and letters may be drawn as paths.
func hasPicture(instance pdfium.Pdfium, page requests.Page) bool {
	const fewRules = 20
	p, seen := &textPage{Pdfium: instance}, map[enums.FPDF_PAGEOBJ]int{}
	for i := range answer(p, p.FPDFPage_CountObjects, requests.FPDFPage_CountObjects{Page: page}).Count {
		object := answer(p, p.FPDFPage_GetObject, requests.FPDFPage_GetObject{Page: page, Index: i}).PageObject
		seen[answer(p, p.FPDFPageObj_GetType, requests.FPDFPageObj_GetType{PageObject: object}).Type]++
		if seen[enums.FPDF_PAGEOBJ_IMAGE]+seen[enums.FPDF_PAGEOBJ_FORM] > 0 || seen[enums.FPDF_PAGEOBJ_PATH] > fewRules {
			return true
		}
	}
	return p.err != nil
}

package read

import (
	"cmp"
	"fmt"
)

// readAligned pairs the lines of two files by number.
func (c Corpus) readAligned(sourceFile, targetFile *file, out *collector) error {
	sources, targets := sourceFile.lines(out.fail), targetFile.lines(out.fail)
	firstSources, firstTargets := sources.window(), targets.window()
	if err := cmp.Or(sourceFile.failed(checkText(firstSources)), targetFile.failed(checkText(firstTargets))); err != nil {
		return err
	}
	var first table
	for i := range min(len(firstSources), len(firstTargets)) {
		first = append(first, []string{firstSources[i], firstTargets[i]})
	}
	if len(first) >= fewRows && first.mostly(0, hasTab) && first.mostly(1, hasTab) {
		return fmt.Errorf("%s: most lines of both have tabs, but each side must be one column: if they are two tables, rename one", c.Name())
	}
	if err := c.checkSides(first); err != nil {
		return err
	}
	for {
		source, moreSources := sources.next()
		target, moreTargets := targets.next()
		if !moreSources && !moreTargets {
			break
		}
		if out.line++; moreSources && moreTargets {
			out.add(source, target)
		}
	}
	if sources.number() != targets.number() {
		return fmt.Errorf("%s has %s lines but %s has %s: the two files must line up",
			sourceFile.name, withCommas(sources.number()), targetFile.name, withCommas(targets.number()))
	}
	return nil
}

// checkSides refuses two files whose first pairs are not in the scripts of their languages.
func (c Corpus) checkSides(first table) error {
	if err := first.checkScripts(c.from, c.to); err != nil {
		return fmt.Errorf("%s: %w", c.Name(), err)
	}
	if first.swapped([2]int{0, 1}, c.from, c.to) {
		return fmt.Errorf("%s seems to be in %s and %s in %s: exchange the files, or --from and --to",
			c.source.name(), printable(c.to), c.target.name(), printable(c.from))
	}
	return nil
}

// checkText refuses a file whose first lines show that it is not lines of UTF-8.
func checkText(lines []string) error {
	if 2*countFunc(lines, isText) < len(lines) {
		return errNotUTF8
	}
	return nil
}

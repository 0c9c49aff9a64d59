// Package census measures what a run is using: its processes, their memory,
// and the size of its folders.
//
// The run goes on meanwhile, and controls what is measured. So nothing here
// follows a link in its folders or opens a file there, and whatever vanishes
// in the middle of a count is left out.
package census

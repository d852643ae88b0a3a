package render

import (
	"fmt"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/text"
)

// SparkJob is what a plan becomes on Spark.
type SparkJob struct {
	Notes      []string `json:"notes"`
	Statements []string `json:"statements"`
	// Rows and ShuffleBytes are nil unless they were measured. They belong to the root.
	Rows         *int64 `json:"-"`
	ShuffleBytes *int64 `json:"-"`
}

// measurements is empty unless the job has run.
func (j *SparkJob) measurements() string {
	if j == nil || j.Rows == nil {
		return ""
	}
	if j.ShuffleBytes == nil {
		return text.Count(*j.Rows, "row")
	}
	return fmt.Sprintf("%s, shuffle_bytes %d", text.Count(*j.Rows, "row"), *j.ShuffleBytes)
}

func (p Printer) sparkLines(j *SparkJob) []string {
	if j == nil {
		return nil
	}
	lines := []string{"", p.Paint(Bold, "On Spark")}
	for _, note := range j.Notes {
		lines = append(lines, "-- "+text.Escape(note))
	}
	for _, statement := range j.Statements {
		for line := range strings.SplitSeq(statement+";", "\n") {
			lines = append(lines, text.Escape(line))
		}
	}
	return lines
}

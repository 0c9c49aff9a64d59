package search_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kraal/kraal/library/search"
)

func Example() {
	skills := [][]string{
		{"xlsx", "Edit spreadsheets, and export them as PDF.", "office"},
		{"pdf", "Merge, split and fill in documents.", "office"},
		{"deploy", "Ship a service.", "operations"},
	}
	index := search.NewIndex(3, 1, 2) // name, description, tags
	for _, skill := range skills {
		index.Add(skill...)
	}
	for _, hit := range index.Search("merging PDFs", 10, nil) {
		fmt.Println(skills[hit.Doc][0])
	}
	// Output:
	// pdf
	// xlsx
}

func indexOf(texts ...string) *search.Index {
	index := search.NewIndex(1)
	for _, text := range texts {
		index.Add(text)
	}
	return index
}

func docs(hits []search.Hit) []int {
	var numbers []int
	for _, hit := range hits {
		numbers = append(numbers, hit.Doc)
	}
	return numbers
}

func TestMatching(t *testing.T) {
	for _, c := range []struct{ name, query, match, other string }{
		{"stems", "crashing workers", "A worker crashed", "A crate of work"},
		{"case", "STRASSE", "Straße", "Strand"},
		{"accents", "resume", "Résumé", "Result"},
		{"decomposed accents", "café", "cafe\u0301", "cage"},
		{"width", "ＰＤＦ", "pdf", "png"},
		{"half-width kana", "ﾃﾞｰﾀ", "データを読む", "テキストを読む"},
		{"voiced kana", "バス", "バス", "パス"},
		{"ligatures", "file", "ﬁle", "fill"},
		{"soft hyphens", "checkpoint", "check\u00adpoint", "check point"},
		{"names", "csv", "csv-tools", "tsv_tools"},
		{"Chinese", "数据分析", "用于销售数据的分析", "生成演示文稿"},
		{"one Chinese character", "猫", "我的猫很小", "我的狗很小"},
		{"Latin within Chinese", "excel", "读取Excel文件", "读取文件"},
		{"Japanese", "障害から復旧", "ワーカーの障害と復旧", "画像を変換する"},
		{"Korean", "검색", "문서를 검색합니다", "그림을 그립니다"},
		{"function words", "what is the lease", "A lease", "What is the time"},
		{"only function words", "who", "The WHO", "The UN"},
		{"invalid UTF-8", "lease", "\xfflease\xff", "\xff"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := docs(indexOf(c.other, c.match).Search(c.query, 0, nil)); !slices.Equal(got, []int{1}) {
				t.Errorf("%q found documents %v, want only %q", c.query, got, c.match)
			}
		})
	}
}

func TestScoreIsBM25F(t *testing.T) {
	index := search.NewIndex(3, 1)
	index.Add("lease", "lease lease claim")
	index.Add("frame log tree", "claim")
	// Both fields average two words, and one document of two holds the term.
	frequency := 3*1/(0.25+0.75*1/2) + 1*2/(0.25+0.75*3/2)
	want := math.Log(2) * frequency / (1.2 + frequency)
	if hits := index.Search("lease", 0, nil); len(hits) != 1 || math.Abs(hits[0].Score-want) > 1e-12 {
		t.Errorf("got %v, want one hit of score %v", hits, want)
	}
}

func TestFilterComesBeforeLimit(t *testing.T) {
	index := indexOf("job", "job", "job", "job", "job", "job")
	got := docs(index.Search("job", 2, func(doc int) bool { return doc >= 3 }))
	if !slices.Equal(got, []int{3, 4}) {
		t.Errorf("got %v, want [3 4]", got)
	}
}

func TestNothingToFind(t *testing.T) {
	if hits := indexOf().Search("job", 1, nil); len(hits) != 0 {
		t.Errorf("an empty index gave %v", hits)
	}
	if hits := indexOf("job", "").Search(" ?! ", 1, nil); len(hits) != 0 {
		t.Errorf("a query without words gave %v", hits)
	}
}

func TestConcurrentSearches(t *testing.T) {
	index := catalog(200)
	want := index.Search("w1 w20 数据", 10, nil)
	var searches sync.WaitGroup
	for range 8 {
		searches.Go(func() {
			if got := index.Search("w1 w20 数据", 10, nil); len(got) != 10 || !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
	searches.Wait()
}

// catalog indexes n skills whose words are as unevenly common as real ones.
func catalog(n int) *search.Index {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 1, 10_000)
	text := func(words int) string {
		var b strings.Builder
		for range words {
			fmt.Fprintf(&b, "w%d ", zipf.Uint64())
		}
		return b.String()
	}
	index := search.NewIndex(3, 1, 2)
	for range n {
		index.Add(text(2), text(50), text(3)+"数据分析")
	}
	return index
}

func BenchmarkSearch(b *testing.B) {
	index := catalog(2000)
	for b.Loop() {
		index.Search("how do I w0 the w1 of a w30 数据", 10, nil)
	}
}

func BenchmarkAdd(b *testing.B) {
	for b.Loop() {
		catalog(2000)
	}
}

// An index that is closed to other terms relies on this.
func TestAWordAndItsStemBeginAlike(t *testing.T) {
	parts := strings.Fields("a e i o u y s d n t é ed ing ies sses eed ly ying ational ness ful")
	for _, a := range parts {
		for _, b := range append(parts, "") {
			for _, c := range append(parts, "") {
				if word := a + b + c; !strings.HasPrefix(search.Term(word), word[:1]) {
					t.Errorf("%q is indexed under %q", word, search.Term(word))
				}
			}
		}
	}
}

package web

const entriesPerCell = 3

// few is the start of a list that may be long.
type few[T any] struct {
	Shown []T
	More  int
}

func fewOf[T any](all []T) few[T] { return firstOf(all, entriesPerCell) }

func firstOf[T any](all []T, most int) few[T] {
	shown := min(len(all), most)
	return few[T]{Shown: all[:shown], More: len(all) - shown}
}

// clip keeps the first so many characters.
func clip(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most]) + "…"
	}
	return text
}

package springconf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

const (
	onProfile       = "spring.config.activate.on-profile"
	onPlatform      = "spring.config.activate.on-cloud-platform"
	formerProfiles  = "spring.profiles"
	includeProfiles = "spring.profiles.include"
)

// applicationFile matches the files that Spring finds by itself, and gives their profile.
var applicationFile = regexp.MustCompile(`^application(?:-([\w.-]+))?\.(?:ya?ml|properties)$`)

// load sets values from the documents that apply, in Spring's order: the common file,
// the active profiles' files, and the variables.
func (r *reader) load(path, text string) error {
	files := findFiles(path, text)
	common, err := files.read("")
	if err != nil {
		return err
	}
	unconditional := slices.DeleteFunc(slices.Clone(common), func(d document) bool { return d.condition().key != "" })
	r.merge(unconditional)
	profiles, chosen, err := r.activeProfiles(files.profile, unconditional)
	if err != nil {
		return err
	}
	documents := common
	for _, profile := range profiles {
		more, err := files.read(profile)
		if err != nil {
			return err
		}
		documents = append(documents, more...)
	}
	var active []document
	for _, d := range documents {
		applies, err := r.applies(d, profiles)
		switch {
		case err != nil:
			return err
		case applies:
			active = append(active, d)
		default:
			r.inactive = append(r.inactive, d)
			for _, v := range d {
				r.Inactive[v.place] = true
			}
		}
	}
	r.merge(active)
	r.Files, r.profiles, r.chosen = files.properties, profiles, chosen
	if len(files.unread) > 0 {
		r.warn(path, "one file is read for each active profile (%s), which leaves out %s; SPRING_PROFILES_ACTIVE chooses the profiles",
			strings.Join(profiles, ", "), strings.Join(files.unread, ", "))
	}
	return nil
}

func (r *reader) merge(documents []document) {
	r.values = document{}
	for _, d := range documents {
		r.values.override(d)
	}
	for _, name := range r.env.Names {
		// Given as a placeholder, what the variable holds stays as it is.
		if (isVariable(name) || strings.HasPrefix(name, "spring.")) && placeholderName.MatchString(name) {
			r.values.set(value{key: name, text: "${" + name + "}"})
		}
	}
}

// files is the file that was named, and the others of its app.
type files struct {
	path, text string
	// profile is the one in the file's name, if there is any.
	profile string
	unread  []string
	// properties are those that were read and are not YAML.
	properties []File
}

func findFiles(path, text string) *files {
	f := &files{path: path, text: text}
	m := applicationFile.FindStringSubmatch(filepath.Base(path))
	if m == nil {
		return f
	}
	f.profile = m[1]
	entries, _ := os.ReadDir(filepath.Dir(path)) // A directory that cannot be listed has no files for Spring either.
	for _, entry := range entries {
		if applicationFile.MatchString(entry.Name()) && entry.Name() != filepath.Base(path) {
			f.unread = append(f.unread, filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
	return f
}

// read returns the documents of one profile's file. That of the profile "" is the common one.
func (f *files) read(profile string) ([]document, error) {
	if profile == f.profile {
		return f.parse(f.path, f.text)
	}
	i := slices.IndexFunc(f.unread, func(path string) bool { return applicationFile.FindStringSubmatch(filepath.Base(path))[1] == profile })
	if i < 0 {
		return nil, nil
	}
	path := f.unread[i]
	f.unread = slices.Delete(f.unread, i, i+1)
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f.parse(path, text)
}

// activeProfiles lists the weakest first, and says whether anything chose them. To name
// a profile's own file chooses that profile, in place of the common file's choice.
func (r *reader) activeProfiles(named string, common []document) (profiles []string, chosen bool, err error) {
	var faults []error
	listIn := func(d document, key string) []string {
		text, err := r.textIn(d, key)
		faults = append(faults, err)
		return strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == ' ' })
	}
	list := func(key string) []string { return listIn(r.values, key) }
	var active []string
	if _, set := r.variable("spring.profiles.active"); set || named == "" {
		active = list("spring.profiles.active")
	}
	if named != "" && !slices.Contains(active, named) {
		active = append(active, named)
	}
	chosen = len(active) > 0
	// Unlike any other list, this one adds up over the variable and the documents.
	included := list(includeProfiles)
	for _, d := range slices.Backward(common) {
		included = append(included, listIn(d, includeProfiles)...)
	}
	if active = append(included, active...); len(active) == 0 {
		active = list("spring.profiles.default")
		chosen = len(active) > 0
	}
	if len(active) == 0 {
		active = []string{"default"}
	}
	for len(active) > 0 {
		profile := active[0]
		if active = active[1:]; !slices.Contains(profiles, profile) {
			profiles = append(profiles, profile)
			active = append(list("spring.profiles.group."+profile), active...)
		}
	}
	return profiles, chosen, errors.Join(faults...)
}

// condition returns the key that says when the document applies, if it has one.
func (d document) condition() value {
	return cmp.Or(d[fold(onProfile)], d[fold(formerProfiles)], d[fold(onPlatform)])
}

func (r *reader) applies(d document, profiles []string) (bool, error) {
	if platform, ok := d[fold(onPlatform)]; ok {
		_, inPod := r.env.Lookup("KUBERNETES_SERVICE_HOST")
		if name := strings.ToLower(platform.text); (name != "kubernetes" || !inPod) && (name != "none" || inPod) {
			return false, nil
		}
	}
	v := cmp.Or(d[fold(onProfile)], d[fold(formerProfiles)])
	v.text, v.err = r.text(v)
	holds, ok := matchProfiles(v.text, profiles)
	if v.err != nil || v.text != "" && !ok {
		return false, fmt.Errorf("%s: %w", v.origin(), cmp.Or(v.err, errors.New("write profiles with commas between them, or with !, &, | and brackets")))
	}
	return holds || v.text == "", nil
}

// reportInactive names a document with Kafka settings that does not apply: the app may get
// a profile that the sidecar did not. That is likely if nothing chose one.
func (r *reader) reportInactive(d document) {
	condition, chosen := d.condition(), r.chosen
	why := fmt.Sprintf("it applies only to %q, and the active profiles are %s; SPRING_PROFILES_ACTIVE chooses them", condition.text, strings.Join(r.profiles, ", "))
	if fold(condition.key) == fold(onPlatform) {
		why, chosen = fmt.Sprintf("it applies only on the platform %q", condition.text), true
	}
	values := d.inOrder()
	matters := func(v value) bool {
		return strings.HasPrefix(letters(v.key), letters(kafkaPrefix)) || r.Referenced[v.key] || isBoundName(v.key)
	}
	switch first := slices.IndexFunc(values, value.isSecurity); {
	case first >= 0 && !chosen:
		r.Unapplied = append(r.Unapplied, Unapplied{values[first].place, values[first].key, why})
	case first >= 0:
		r.warn(values[first].origin(), "has no effect, nor has the rest of its document: %s", why)
	case !chosen && slices.ContainsFunc(values, matters):
		r.warn(condition.place, "this document has no effect: %s", why)
	}
}

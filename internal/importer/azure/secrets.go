package azure

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/importer/draft"
	"trestle/internal/workflow/azure"
	"trestle/internal/workflow/azure/wdl"
)

var (
	secretText  = regexp.MustCompile(`(?i)[?&](sig|code|api_?-?key|token|subscription-key)=[\w%+/-]|(AccountKey|SharedAccessKey|Password|Pwd)=[^;'@\s]|://[^/@\s]+:[^/@\s]+@`)
	secretKey   = regexp.MustCompile(`(?i)^(authorization|pfx|encryptedCredential)$|(password|secret|api-?_?key|subscription-key|functions-key|access_?token)$`)
	jsonText    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(\s*:)?`)
	settingRead = regexp.MustCompile(`(?i)appsetting\('([^']+)'\)`)
	notAName    = regexp.MustCompile(`[^A-Z0-9]+`)
)

func variableName(name string) string {
	return strings.Trim(notAName.ReplaceAllString(strings.ToUpper(name), "_"), "_")
}

func isExpression(text string) bool {
	return strings.HasPrefix(text, "@") || strings.Contains(text, "@{")
}

// secretsIn returns the secrets in a file, each with the key that holds it.
func secretsIn(value any) map[string]string {
	secrets := map[string]string{}
	walk(value, "", func(parent string, object map[string]any) {
		kind := strings.ToLower(wdl.TextAt(object, "type"))
		secure := strings.HasPrefix(kind, "secure") || kind == "raw" || secretKey.MatchString(parent)
		for _, key := range keys(object) {
			text, _ := object[key].(string)
			named := secretKey.MatchString(key) || secure && (key == "value" || key == "defaultValue")
			if text != "" && (secretText.MatchString(text) || named && !isExpression(text)) {
				secrets[text] = key
			}
		}
	})
	return secrets
}

// withoutSecrets returns a file's text with each secret replaced by a setting, whose value is a variable.
func (w *workflow) withoutSecrets(file *azure.File) string {
	for _, read := range settingRead.FindAllStringSubmatch(file.Text(), -1) {
		put(&w.settings, read[1], w.variable(read[1], "the app setting "+read[1]))
	}
	secrets, names := secretsIn(file.Value), map[string]string{}
	text := jsonText.ReplaceAllStringFunc(file.Text(), func(quoted string) string {
		var secret string
		_ = json.Unmarshal([]byte(quoted), &secret) // a key, with its colon, is no secret
		if secrets[secret] == "" {
			return quoted
		} else if slices.Contains(w.unused, secret) {
			return `""`
		}
		if names[secret] == "" {
			names[secret] = w.hide(file, secret, secrets[secret])
		}
		return `"@appsetting('` + names[secret] + `')"`
	})
	// A parameter's default is no expression, so the workflow gives it.
	walk(file.Value, "", func(key string, object map[string]any) {
		for _, name := range keys(object) {
			for _, member := range []string{"defaultValue", "value"} {
				if variable := names[wdl.TextAt(object, name, member)]; key == "parameters" && variable != "" {
					put(&w.params, name, w.variable(variable, ""))
				}
			}
		}
	})
	return text
}

func (w *workflow) hide(file *azure.File, secret, key string) (name string) {
	name = draft.Unused(variableName(w.entry.Name+"_"+key), "_", func(name string) bool {
		return slices.ContainsFunc(w.settings, func(pair draft.Pair) bool { return pair.Key == name })
	})
	put(&w.settings, name, w.variable(name, "a "+key+" in "+file.Path+" that holds a secret"))
	if isExpression(secret) {
		w.Open(w.entry, w.entry.Origin, "An expression holds a secret, so it was left out of the copy.",
			"Write it again in place of appsetting('"+name+"'), with only the secret as a setting.")
	}
	return name
}

// variable declares a variable that must be set, once for all who use it.
func (im *importer) variable(name, about string) draft.Expanded {
	if im.variables[name] == "" {
		im.variables[name] = im.Variable(name, "", about)
	}
	return im.variables[name]
}

<?xml version="1.0" encoding="UTF-8"?>
<!-- Grouping with a key, sorting and totals. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="xml" omit-xml-declaration="yes"/>
  <xsl:key name="lines" match="Line" use="@sku"/>
  <xsl:template match="/*">
    <Articles>
      <xsl:for-each select="Order/Line[generate-id() = generate-id(key('lines', @sku)[1])]">
        <xsl:sort select="@sku"/>
        <xsl:variable name="lines" select="key('lines', @sku)"/>
        <Article sku="{@sku}" lines="{count($lines)}" count="{sum($lines/Count)}">
          <xsl:for-each select="$lines">
            <xsl:sort select="Count" data-type="number" order="descending"/>
            <Sale order="{../@id}"><xsl:value-of select="Count"/></Sale>
          </xsl:for-each>
        </Article>
      </xsl:for-each>
    </Articles>
  </xsl:template>
</xsl:stylesheet>
